"""What choosing the rows to delete needs to ask of a database, and how a local one answers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import duckdb
import msgspec

from turnscope_collector.store.sessions import derived_together
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.errors import DatabaseError

Trace = int | str
"""A trace's key in DuckDB, and its id in ClickHouse."""
Rows = Iterable[tuple[Any, ...]]

NO_TRACE = "SELECT trace_key FROM facts.traces WHERE trace_id = ''"
"""The stand-in trace of the log records that have none."""

_TEMPLATES_A_QUERY = 512


class Source(Protocol):
    # Each table comes with the start of a WHERE clause, so that `AND` can follow.
    segments: str
    spans: str
    logs: str
    # Names of columns.
    trace: str
    log_digest: str

    def rows(self, query: str) -> Rows: ...

    def among(self, expression: str, values: Collection[int | str]) -> str:
        """The condition that an expression has one of these values."""

    def steps(self, traces: str, turns: str) -> Rows:
        """The trace and id of each span that is part of a turn in `traces`, and whether that turn meets `turns`."""

    def templates(self, table: str, condition: str, holding: Sequence[str] = (), fragment: int | None = None) -> Rows:
        """Each record's trace, span id, digest, resource, attributes' template, and the key of each of its fragments.

        With `holding`, it may leave out the steps of turns, and records that have none of these texts nor `fragment`.
        """

    def traces(self, table: str, condition: str) -> set[Trace]:
        return {trace for (trace,) in self.rows(f"SELECT DISTINCT {self.trace} FROM {table} AND {condition}")}

    def scores(self, condition: str, test: str) -> Rows:
        """The `carrier` trace, span id and log id of each score that meets `condition`, and whether it meets `test`."""

    def fragment_key(self, digest: int) -> int | None: ...

    def no_trace(self) -> Trace | None:
        """Where the log records without a trace are kept."""

    def stale_traces(self) -> set[Trace]: ...

    def sessions(self, traces: Collection[Trace]) -> Iterable[set[Trace]]:
        """The groups of traces that are derived together with these."""
        return ()


class LocalSource(Source):
    segments = "derived.segments WHERE true"
    spans = "facts.spans WHERE true"
    logs = "facts.logs WHERE true"
    trace = "trace_key"
    log_digest = "digest"

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def rows(self, query: str) -> Rows:
        return self._tables.select(query)

    def among(self, expression: str, values: Collection[Any]) -> str:
        if not values:
            return "false"
        if isinstance(next(iter(values)), int):
            return f"{expression} {among(values, 'UBIGINT' if expression == self.log_digest else 'BIGINT')}"
        # One JSON literal binds far faster than a list parameter.
        listed = quoted(msgspec.json.encode(list(values)).decode())
        return f"""{expression} IN (SELECT unnest(from_json({listed}, '["VARCHAR"]')))"""

    def steps(self, traces: str, turns: str) -> Rows:
        return self.rows(f"""
            WITH turns AS (SELECT trace_key, segment_key, span_id, {turns} AS goes FROM derived.segments WHERE {traces})
            SELECT trace_key, span_id, goes FROM turns
            UNION ALL
            SELECT turns.trace_key, steps.span_id, goes FROM derived.steps JOIN turns USING (segment_key)""")

    def templates(self, table: str, condition: str, holding: Sequence[str] = (), fragment: int | None = None) -> Rows:
        if holding:
            tests = [f"list_contains(content_keys::BIGINT[], {fragment})"] if fragment else []
            for column in ("attributes", "resource"):
                tests += [f"meta.is_long({column})", *[f"contains({column}, {quoted(text)})" for text in holding]]
            condition += f" AND ({' OR '.join(tests)})"
            if table == self.spans:
                condition += " AND (trace_key, span_id) NOT IN (SELECT (trace_key, span_id) FROM derived.steps)"
        digest = "digest" if table == self.logs else "0"
        columns = f"trace_key, span_id, {digest}, meta.whole(resource), meta.whole(attributes), content_keys::BIGINT[]"
        rowids = [rowid for (rowid,) in self.rows(f"SELECT rowid FROM {table} AND {condition} ORDER BY rowid")]
        for start in range(0, len(rowids), _TEMPLATES_A_QUERY):
            some = rowids[start : start + _TEMPLATES_A_QUERY]
            is_wanted = f"rowid BETWEEN {some[0]} AND {some[-1]} AND rowid {among(some)}"
            yield from self.rows(f"SELECT {columns} FROM {table} AND {is_wanted}")

    def scores(self, condition: str, test: str) -> Rows:
        return self.rows(f"""
            SELECT trace_key AS carrier, carrier_span_id, log_id, {test}
            FROM scores JOIN facts.traces ON traces.trace_id = carrier_trace_id WHERE {condition}""")

    def fragment_key(self, digest: int) -> int | None:
        return self._first(f"SELECT content_key FROM facts.contents WHERE digest = {digest}::UBIGINT")

    def no_trace(self) -> Trace | None:
        return self._first(NO_TRACE)

    def stale_traces(self) -> set[Trace]:
        return {key for (key,) in self.rows("SELECT trace_key FROM derived.stale_traces")}

    def sessions(self, traces: Collection[Trace]) -> Iterable[set[Trace]]:
        groups: dict[int, set[Trace]] = {}
        for key, first in derived_together(self._tables, list(map(int, traces))).items():
            groups.setdefault(first, set()).add(key)
        return groups.values()

    def _first(self, query: str) -> int | None:
        return next((int(key) for (key,) in self._tables.select(query)), None)


@contextmanager
def reading(store: Store) -> Iterator[Tables]:
    """Read without holding up the writer. Every query in the block sees the same moment."""
    try:
        with store.connect() as connection:
            connection.execute("BEGIN TRANSACTION READ ONLY")
            yield Tables(connection)
    except duckdb.Error as error:
        raise DatabaseError(f"{store.path} could not be read: {error}") from None


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
