"""The Jupyter widget, its wire format, and the pages and pictures made from it."""
