"""Benchmarks: run `python -m benchmarks --help`."""
