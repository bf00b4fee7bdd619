"""Moves rows in and out of the tables, many at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import pyarrow as pa
from msgspec.structs import astuple

from turnscope_collector.store.database import Connection
from turnscope_collector.store.rows import Row

_FEW = 16


def among(numbers: Collection[int], sql_type: str = "BIGINT") -> str:
    """An `IN` clause. Literals let DuckDB skip row groups, but many of them, like a list parameter, bind slowly."""
    listed = ",".join(map(str, numbers))
    if 0 < len(numbers) <= _FEW:
        return f"IN ({','.join([f'{number}::{sql_type}' for number in numbers])})"
    return f"IN (SELECT unnest('[{listed}]'::{sql_type}[]))"


class Tables:
    """The writer's connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._schemas: dict[str, pa.Schema] = {}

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

    def insert(self, rows: Sequence[Row]) -> None:
        """The rows are all of one table."""
        if rows:
            self.connection.from_arrow(self._arrow(rows)).insert_into(rows[0].table)

    def update(self, table: str, key: str, rows: Sequence[dict[str, Any]]) -> None:
        """Set the same columns in each of the rows that `key` picks out."""
        if not rows:
            return
        schema = pa.schema([self._schema(table).field(name) for name in rows[0]])
        assignments = ", ".join(f"{name} = changes.{name}" for name in schema.names if name != key)
        self.connection.register("changes", pa.Table.from_pylist(rows, schema))
        self.execute(f"UPDATE {table} AS stored SET {assignments} FROM changes WHERE stored.{key} = changes.{key}")
        self.connection.unregister("changes")

    def _arrow(self, rows: Sequence[Row]) -> pa.Table:
        columns = dict(zip(rows[0].__struct_fields__, zip(*map(astuple, rows), strict=True), strict=True))
        return pa.Table.from_pydict(columns, self._schema(rows[0].table))

    def _schema(self, table: str) -> pa.Schema:
        if table not in self._schemas:
            self._schemas[table] = self.connection.sql(f"FROM {table} LIMIT 0").to_arrow_table().schema
        return self._schemas[table]
