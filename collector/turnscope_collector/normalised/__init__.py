"""What dialects hand to assembly: steps and messages, with no trace of any producer's spelling."""
