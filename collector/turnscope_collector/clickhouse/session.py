"""Queries, statements and inserts, in the terms that a particular server and user allow."""

import threading
import uuid
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from turnscope_collector.clickhouse import native, results
from turnscope_collector.clickhouse.literals import literal
from turnscope_collector.clickhouse.server import NotThereError, Server
from turnscope_collector.clickhouse.tables import stored_name
from turnscope_schemas.errors import QueryError, TurnscopeError

# The first long-term release with all that the schema would like: DateTime64, skipping indexes, comments on views.
_MODERN = (22, 3)
_AS_TEXT = {"database": "system", "default_format": "TabSeparated"}


class Profile(NamedTuple):
    version: str
    timezone: str
    is_read_only: bool
    """Such a user may not change any setting, not even `readonly`."""

    @property
    def is_modern(self) -> bool:
        return tuple(map(int, self.version.split(".")[:2])) >= _MODERN


class Session:
    def __init__(self, url: str, cancel: threading.Event | None = None, *, only_reads: bool = False) -> None:
        self.server = Server(url)
        self._only_reads = only_reads
        self._cancel = cancel
        self._types: dict[str, dict[str, str]] = {}

    @cached_property
    def profile(self) -> Profile:
        query = "SELECT version(), timezone(), value != '0' FROM system.settings WHERE name = 'readonly'"
        reply = self.server.post(query.encode(), _AS_TEXT, self._cancel).decode(errors="replace").split()
        if len(reply) != len(Profile._fields) or not reply[0].replace(".", "").isdecimal():
            raise self.server.stranger()
        return Profile(reply[0], reply[1], reply[2] == "1")

    def select(self, query: str, cancel: threading.Event | None = None, **settings: Any) -> pa.Table:
        timezone, query_id = self.profile.timezone, uuid.uuid4().hex
        settings |= {**self._consistency, "default_format": results.FORMAT, "query_id": query_id}
        try:
            reply = self.server.post(query.encode(errors="replace"), settings, cancel or self._cancel)
        except QueryError:
            if cancel and cancel.is_set():
                with suppress(TurnscopeError):
                    self.server.post(f"KILL QUERY WHERE query_id = {literal(query_id)} ASYNC".encode(), {})
            raise
        try:
            return results.as_table(reply, timezone)
        except ValueError:
            raise QueryError("the statement gave no rows to read: use SELECT, without a FORMAT clause") from None

    def values(self, query: str, **settings: Any) -> list[Any]:
        """The first column of a result."""
        values: list[Any] = self.select(query, **settings).column(0).to_pylist()
        return values

    def execute(self, statement: str, **settings: object) -> None:
        self.server.post(statement.encode(), {**self._writing, **settings}, self._cancel)

    def columns(self, table: str) -> dict[str, str]:
        """Each column's type, by name."""
        if table not in self._types:
            described = self.select(f"DESCRIBE TABLE {table}")
            self._types[table] = dict(zip(described["name"].to_pylist(), described["type"].to_pylist(), strict=True))
        return self._types[table]

    def insert(self, table: str, rows: pa.Table) -> None:
        """Returns once every shard has its rows."""
        if not rows.num_rows:
            return
        types = self.columns(table)
        rows = rows.rename_columns([stored_name(table, name) for name in rows.column_names])
        if missing := types.keys() - set(rows.column_names):
            raise NotThereError(f"{table} has columns that turnscope does not know: {', '.join(sorted(missing))}")
        settings = {**self._writing, "query": f"INSERT INTO {table} FORMAT Native"}
        self.server.post(b"".join(native.block(rows, types)), settings, self._cancel)

    @property
    def _writing(self) -> dict[str, object]:
        modern = {"max_partitions_per_insert_block": 0, "async_insert": 0}
        return {"insert_distributed_sync": 1, **self._consistency, **(modern if self.profile.is_modern else {})}

    @cached_property
    def _consistency(self) -> dict[str, object]:
        """Whoever ships or deletes chooses its tombstones by what it reads, so it must see what was written before.

        https://clickhouse.com/docs/resources/support-center/knowledge-base/data-management/read-consistency
        """
        if self._only_reads or self.profile.is_read_only:
            return {}
        query = f"SELECT engine FROM system.tables WHERE database = {literal(self.server.database)}"
        engines = self.server.post(query.encode(), _AS_TEXT, self._cancel)
        if b"SharedReplacingMergeTree" in engines:
            # ClickHouse Cloud, where any node may answer and every insert is a quorum insert.
            return {"select_sequential_consistency": 1}
        if b"ReplicatedReplacingMergeTree" in engines:
            # Write to and read from the same replica of each shard, whichever node is asked.
            return {"load_balancing": "in_order", "prefer_localhost_replica": 0}
        return {}
