"""One DuckDB file: the facts that arrived, and the rows derived from them."""
