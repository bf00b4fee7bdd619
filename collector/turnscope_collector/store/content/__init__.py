"""Keeps each distinct text once."""
