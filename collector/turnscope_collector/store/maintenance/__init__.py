"""Looking after a database: what it holds, deleting from it, bounding it, copying it and deriving it again."""
