"""Draws transcripts, contexts and plots as lines of Rich segments. Styles are named; `theme` gives them colours."""
