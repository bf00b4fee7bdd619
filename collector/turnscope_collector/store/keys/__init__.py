"""Gives each digest a key, which is a rising number."""
