"""Stores what arrived."""
