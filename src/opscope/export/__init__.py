"""Models and views as files: HTML, pictures, DOT, RelayViz and networkx, and the embedded engine."""
