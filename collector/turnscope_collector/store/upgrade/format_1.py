"""Reads the facts of a format 1 file, without changing it.

Format 1 kept a value of any length in one cell, and DuckDB reads 2,048 cells of a column at once. Looking fragments up
by key would read gigabytes for every batch, so they are all read once, into a temporary file.
"""

import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import IO, Any

import duckdb

from turnscope_collector.decode.records import Batch
from turnscope_collector.store.database import Connection
from turnscope_collector.store.derivation.stored_facts import log_of, span_of

_BATCH_RECORDS = 2000
_BATCH_BYTES = 16 * 2**20

# Each query numbers its rows, so that equal numbers mean "store these in one request".
_SPANS = """
    SELECT s.rowid AS request, trace_id, s.* REPLACE (content_keys::BIGINT[] AS content_keys)
    FROM facts.spans s JOIN facts.traces USING (trace_key)
    ORDER BY trace_key, s.rowid"""
# Equal log records are distinct within one request, and in two requests they would be taken for a resend.
_LOGS = """
    SELECT
        hash(
            trace_key, span_id, time_ns, observed_ns, resource, scope, event_name, severity_number, severity_text,
            attributes, body, content_keys
        ) AS request,
        trace_id, l.* REPLACE (content_keys::BIGINT[] AS content_keys)
    FROM facts.logs l JOIN facts.traces USING (trace_key)
    ORDER BY trace_key, time_ns, request, ordinal, l.rowid"""


class Format1:
    def __init__(self, connection: Connection, scratch: IO[bytes]) -> None:
        self._connection = connection
        self._scratch = scratch

    def settings(self) -> dict[str, str]:
        """Those that are not about the file's own layout."""
        query = "FROM meta.settings WHERE name NOT IN ('format_version', 'derivation', 'derived_tables', 'views')"
        return dict(self._connection.execute(query).fetchall())

    def unshipped_deletions(self) -> list[str]:
        """Trace ids."""
        query = "SELECT DISTINCT trace_id FROM meta.outbox ANTI JOIN facts.traces USING (trace_key, trace_id)"
        return [trace_id for (trace_id,) in self._connection.execute(query).fetchall()]

    def record_count(self) -> int:
        query = "SELECT count(*) + (SELECT count(*) FROM facts.logs) FROM facts.spans"
        return int(self._connection.execute(query).fetchall()[0][0])

    def batches(self, skipped: int) -> Iterator[Batch]:
        """The log records and then the spans, always in the same order, after the first `skipped` of them."""
        fragments = _Fragments(self._connection, self._scratch)
        batch, size = Batch(), 0
        for query in (_LOGS, _SPANS):
            for _, rows in groupby(self._rows(query), lambda row: row.request):
                for row in rows:
                    if (skipped := skipped - 1) >= 0:
                        continue
                    contents = {key: fragments.read(key) for key in row.content_keys}
                    size += len(row.attributes) + sum(len(contents[key]) for key in row.content_keys)
                    if query is _LOGS:
                        batch.logs.append(log_of(row, row.trace_id, contents))
                    else:
                        batch.spans.append(span_of(row, row.trace_id, contents))
                if size >= _BATCH_BYTES or len(batch.spans) + len(batch.logs) >= _BATCH_RECORDS:
                    yield batch
                    batch, size = Batch(), 0
        yield batch

    def _rows(self, query: str) -> Iterator[Any]:
        names = [name for name, *_ in self._connection.execute(query).description]
        while values := self._connection.fetchone():
            yield SimpleNamespace(**dict(zip(names, values, strict=True)))


class _Fragments:
    def __init__(self, connection: Connection, file: IO[bytes]) -> None:
        self._file = file
        [(self._first_key, last_key)] = connection.execute(
            "SELECT coalesce(min(content_key), 0), coalesce(max(content_key), 0) FROM facts.contents"
        ).fetchall()
        self._starts = array("Q", [0]) * (last_key - self._first_key + 1)
        self._lengths = array("I", [0]) * len(self._starts)
        # A function is handed one value at a time, whereas fetching a result would copy all 2,048 twice more.
        connection.create_function("save_fragment", self._save, side_effects=True)
        connection.execute("SELECT sum(save_fragment(content_key, fragment)) FROM facts.contents").fetchall()
        file.flush()

    def read(self, key: int) -> bytes:
        place = key - self._first_key
        return os.pread(self._file.fileno(), self._lengths[place], self._starts[place])

    def _save(self, key: int, fragment: str) -> int:
        place = key - self._first_key
        self._starts[place] = self._file.tell()
        self._lengths[place] = length = self._file.write(fragment.encode())
        return length


@contextmanager
def open_format_1(path: Path, memory_limit: str) -> Iterator[Format1]:
    # With one thread, one group of cells is in memory at a time.
    config: dict[str, Any] = {"threads": 1, "memory_limit": memory_limit, "temp_directory": f"{path}.tmp"}
    with (
        duckdb.connect(config={**config, "autoinstall_known_extensions": False}) as connection,
        TemporaryFile(dir=path.parent) as scratch,
    ):
        quoted = str(path).replace("'", "''")
        connection.execute(f"ATTACH '{quoted}' AS original (TYPE duckdb, READ_ONLY); USE original")
        yield Format1(connection, scratch)
