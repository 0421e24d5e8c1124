"""The benchmark: `python -m tests.benchmarks --help`. No file here is a test."""
