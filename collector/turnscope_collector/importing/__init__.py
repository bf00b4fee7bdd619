"""Reads OTLP files, as tools really write them, into the store."""
