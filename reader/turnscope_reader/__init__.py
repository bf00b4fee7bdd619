"""The way out: queries, the transcript and every export, read from the public views alone."""
