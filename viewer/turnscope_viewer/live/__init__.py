"""Keeps the screens in step with the database, without ever making them wait for it."""
