"""Timings beside a peer or a floor, and quality beside peers. See docs/benchmarks.md."""
