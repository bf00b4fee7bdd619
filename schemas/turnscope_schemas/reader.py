"""The one way to read: run SQL on the public views, wherever the database is."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import pyarrow as pa


class Endpoints(NamedTuple):
    http_url: str
    grpc_url: str


class Dialect(StrEnum):
    DUCKDB = "DuckDB"
    CLICKHOUSE = "ClickHouse"


class Reader(Protocol):
    """Safe to call from several threads. Failures are `TurnscopeError`s."""

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        """Run one read-only statement. Setting `cancel` stops it with a `QueryError`."""
        ...

    def revision(self) -> str:
        """A token that differs whenever the data may have changed. Cheap enough to poll."""
        ...

    def endpoints(self) -> Endpoints | None:
        """Where the receiver that feeds this database listens, or None if there is none."""
        ...


def dialect_of(reader: Reader) -> Dialect:
    """Whose SQL a reader takes: DuckDB's, unless its `dialect` says otherwise. Plain SQL is the same in both."""
    return getattr(reader, "dialect", Dialect.DUCKDB)
