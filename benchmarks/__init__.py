"""Timings beside a baseline or a floor, and quality beside baselines. See docs/benchmarks.md."""
