"""Tests that need ClickHouse. `make test-cluster` installs it and runs them."""
