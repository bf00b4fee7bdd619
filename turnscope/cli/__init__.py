"""The command line, one module for each command.

A command imports what it needs when it runs, so that `--help` and quick queries do not wait for DuckDB or Textual.
"""
