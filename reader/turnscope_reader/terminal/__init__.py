"""Styled text for a terminal, which the commands and the viewer share."""
