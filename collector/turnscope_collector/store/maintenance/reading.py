"""Reads the tables without holding up the writer."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.errors import DatabaseError


@contextmanager
def reading(store: Store) -> Iterator[Tables]:
    """Every query in the block sees the same moment."""
    try:
        with store.connect() as connection:
            connection.execute("BEGIN TRANSACTION READ ONLY")
            yield Tables(connection)
    except duckdb.Error as error:
        raise DatabaseError(f"{store.path} could not be read: {error}") from None
