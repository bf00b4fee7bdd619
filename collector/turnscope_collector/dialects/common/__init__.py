"""What several dialects share: the conventions' shapes, and those of the model APIs that producers pass through."""
