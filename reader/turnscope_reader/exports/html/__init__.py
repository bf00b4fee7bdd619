"""One file that any browser opens, and that loads nothing."""
