"""Turns as the cases of a data set."""
