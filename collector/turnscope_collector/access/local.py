"""Reads a database that this process has open."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from turnscope_collector.access.child_query import query_in_child
from turnscope_collector.access.sandbox import run_query, running
from turnscope_collector.store.database import Connection, Database
from turnscope_collector.store.upgrade.in_place import is_ready
from turnscope_collector.store.upgrade.position import finished_copy
from turnscope_schemas.catalog import VIEWS
from turnscope_schemas.errors import DatabaseError
from turnscope_schemas.reader import Endpoints, Engine, split_revision
from turnscope_schemas.views import SHORTCUTS

if TYPE_CHECKING:
    from turnscope_collector.store.store import Store

_ROWS_AT_ONCE = 2048
_DERIVED_VIEW = re.compile(rf"\b({'|'.join((VIEWS.keys() | SHORTCUTS) - {'spans', 'logs'})})\b", re.IGNORECASE)


class StoreReader:
    engine: Engine = "duckdb"

    def __init__(self, store: Store, endpoints: Endpoints | None = None) -> None:
        self.store = store
        self._endpoints = endpoints

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        with self._connect(query, cancel) as connection:
            return run_query(connection, query, params, cancel)

    @contextmanager
    def batches(self, query: str, params: Sequence[object], cancel: threading.Event) -> Iterator[pa.RecordBatchReader]:
        """For a result that may be too large to hold."""
        with self._connect(query, cancel) as connection, running(connection, query, params, cancel) as result:
            yield result.to_arrow_reader(_ROWS_AT_ONCE)

    def revision(self, known: str | None = None) -> str:
        return self.store.revision()

    def endpoints(self) -> Endpoints | None:
        if self._endpoints and (problem := self.store.file.problem()):
            return self._endpoints._replace(warnings=(*self._endpoints.warnings, problem))
        return self._endpoints

    def _connect(self, query: str, cancel: threading.Event | None) -> Connection:
        """With a full disk nothing can be derived. An error is then better than a total that is too low."""
        needs_turns = bool(_DERIVED_VIEW.search(query))
        return self.store.connect(needs_turns=needs_turns, cancel=cancel, as_of=split_revision(query)[1])


def open_if_ready(path: Path) -> Database | None:
    """For reading, unless it needs work first. The caller holds the ownership lock."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(path, read_only=True)))
        try:
            with database.connect() as connection:
                if is_ready(connection):
                    stack.pop_all()
                    return database
        except (DatabaseError, duckdb.Error) as error:
            raise DatabaseError(f"{path}: {error}") from None
    return open_if_ready(copy) if (copy := finished_copy(path)) else None


def query_open(database: Database, query: str, params: Sequence[object], cancel: threading.Event | None) -> pa.Table:
    try:
        with database.connect() as connection:
            return run_query(connection, query, params, cancel)
    except duckdb.Error as error:
        raise DatabaseError(f"{database.path}: {error}") from None


def query_after_work(path: Path, query: str, params: Sequence[object], cancel: threading.Event | None) -> pa.Table:
    """For a file that is not ready. It is opened for writing. The caller holds the ownership lock."""
    return query_in_child(partial(_query_as_writer, finished_copy(path) or path, query, list(params)), cancel)


def stream_once(path: Path, query: str, consume: Callable[[pa.RecordBatchReader], None]) -> None:
    """Open the file for one result that may be too large to hold. The caller holds the ownership lock."""
    if not (database := open_if_ready(path)):
        # Any query on a derived view does the work that the file needs.
        query_after_work(path, "FROM problems LIMIT 0", (), None)
        database = Database(finished_copy(path) or path, read_only=True)
    with closing(database), database.connect() as connection, running(connection, query, (), None) as result:
        consume(result.to_arrow_reader(_ROWS_AT_ONCE))


def _query_as_writer(path: Path, query: str, params: Sequence[object], cancel: threading.Event | None) -> pa.Table:
    # A file that is only read needs none of the code that ingests.
    from turnscope_collector.store.store import Store
    from turnscope_collector.store.upgrade.migration import upgraded_for_reading

    store = Store(upgraded_for_reading(path, cancel))
    try:
        return StoreReader(store).sql(query, params, cancel=cancel)
    finally:
        store.close()
