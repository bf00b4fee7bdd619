"""Moves rows in and out of the tables, many at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import pyarrow as pa

from turnscope_collector.store.columns import content_columns
from turnscope_collector.store.content.long_values import delete_unused_texts, store_long_values
from turnscope_collector.store.database import Connection

_FEW = 16


def among(numbers: Collection[int], sql_type: str = "BIGINT") -> str:
    """Goes after a column. Literals let DuckDB skip row groups, but many, like a list parameter, bind slowly."""
    if len(distinct := set(numbers)) > 1 and max(distinct) - min(distinct) == len(distinct) - 1:
        return f"BETWEEN {min(distinct)}::{sql_type} AND {max(distinct)}::{sql_type}"
    if 0 < len(numbers) <= _FEW:
        return f"IN ({','.join([f'{number}::{sql_type}' for number in numbers])})"
    return f"IN (SELECT unnest('[{','.join(map(str, numbers))}]'::{sql_type}[]))"


class Tables:
    """The writer's connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._columns: dict[str, list[str]] = {}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.connection.begin()
        try:
            yield
            self.connection.commit()
        except BaseException:
            # A commit that fails has already rolled back.
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise

    def execute(self, statement: str, params: Sequence[object] = ()) -> None:
        self.connection.execute(statement, params)

    def select(self, query: str, params: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, params).fetchall()

    def last_key(self, table: str, column: str) -> int:
        [(key,)] = self.select(f"SELECT coalesce(max({column}), 0) FROM {table}")
        return int(key)

    def insert(self, table: str, rows: pa.Table) -> None:
        """Long values go to `facts.pieces`, so call this in a transaction."""
        if rows.num_rows:
            content = content_columns().get(table, ())
            rows = store_long_values(self.connection, rows, content, with_previews=table.startswith("derived."))
            if table not in self._columns:
                self._columns[table] = self.connection.table(table).columns
            self.connection.from_arrow(rows.select(self._columns[table])).insert_into(table)

    def sweep_pieces(self) -> None:
        """Delete the pieces that no row refers to any more."""
        delete_unused_texts(self.connection, content_columns())

    def update(self, table: str, key: str, rows: pa.Table) -> None:
        """Set these columns in each of the rows that `key` picks out."""
        assignments = ", ".join(f"{name} = changes.{name}" for name in rows.column_names if name != key)
        self.connection.register("changes", rows)
        self.execute(f"UPDATE {table} AS stored SET {assignments} FROM changes WHERE stored.{key} = changes.{key}")
        self.connection.unregister("changes")
