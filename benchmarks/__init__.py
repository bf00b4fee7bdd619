"""Measures speed, size and memory through the real ports. `make bench` runs it."""
