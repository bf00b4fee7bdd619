"""Experiments as plain data, and as lines of text that the commands and the viewer share."""
