"""Settles what crosses traces: turns that share a call id, conversations that have no id, and forks."""
