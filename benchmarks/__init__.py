"""Benchmarks, each run as `python -m benchmarks.NAME`. They are not tests; docs/benchmarks.md has their figures."""
