"""What opscope states, compared with what the runtimes do. `python -m tests.oracle` runs the wide sweep."""
