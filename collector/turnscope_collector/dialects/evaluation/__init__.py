"""Reads scores, evaluators and experiments. They can ride on a span of any dialect, so they are read apart."""
