"""Makes the derived rows from the facts, and keeps them current."""
