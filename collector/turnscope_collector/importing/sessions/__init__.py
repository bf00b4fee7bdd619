"""Reads the session files of coding assistants, which grow: each import takes only the rows that are new."""
