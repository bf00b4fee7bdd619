"""Reads some traces as the rows that are shipped to ClickHouse.

Local keys mean nothing there, so shared content is referred to by its digest. A row that belongs to a trace is
identified by `at_ns`, `trace_id` and `slot`, which come from the data alone. Long values are put back last, in chunks.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, cast

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyRelation

from turnscope_collector.store.columns import content_columns
from turnscope_collector.store.content.chunks import chunks, restored, whole_sizes
from turnscope_collector.store.database import Connection
from turnscope_collector.store.derivation.stored_facts import trace_sizes
from turnscope_collector.store.rows import BodyRow, ContentRow, LogRow, Row, SegmentRow, SpanRow, StepRow
from turnscope_collector.store.tables import Tables, among

# Of the traces as they arrived. What is held of them at once is far less: no repeated history and no long value.
_BATCH_BYTES = 128 * 10**6
_CHUNK_BYTES = 16 * 10**6
_REMEMBERED_DIGESTS = 1_000_000
_NO_DIGESTS = pa.array([], pa.uint64())
_BODY_KEYS = ("instructions_key", "definitions_key", "context_keys")

# ClickHouse's views make the parts of plain text themselves, unless it needs more escapes than they know.
_WITH_WHOLE_PARTS = r"""
    SELECT * REPLACE (
        CASE WHEN parts IS NOT NULL THEN meta.whole_parts(parts, text)
        WHEN text IS NULL OR regexp_matches(text, '[\x00-\x09\x0b-\x1f]')
        THEN json_array(json_object('type', 'text', 'content', text))::VARCHAR END AS parts
    )
    FROM shipped_bodies"""
_SERVICE = """meta.whole(resource) ->> '$."service.name"' AS service_name"""
_RECORD = "content_keys::BIGINT[] AS content_keys, coalesce(details, '{}') AS details"
_SPANS = f"""
    SELECT
        spans.* REPLACE (nullif(status_message, '') AS status_message, coalesce(events, '[]') AS events, {_RECORD}),
        start_ns AS at_ns, md5_number_lower(span_id) AS slot, {_SERVICE}
    FROM facts.spans JOIN shipped_traces USING (trace_key)"""
_LOGS = f"""
    SELECT
        logs.* EXCLUDE (trace_id)
        REPLACE (nullif(event_name, '') AS event_name, nullif(severity_text, '') AS severity_text, {_RECORD}),
        coalesce(nullif(time_ns, 0), observed_ns) AS at_ns, shipped_traces.trace_id, digest AS slot, {_SERVICE},
        coalesce(logs.trace_id, '') AS sent_trace_id
    FROM facts.logs JOIN shipped_traces USING (trace_key) ANTI JOIN sent_logs USING (digest)"""
_TRACE_ROWS = """
    SELECT own.*, at_ns, trace_id, row_number() OVER (PARTITION BY trace_key) AS slot
    FROM {} own JOIN shipped_traces USING (trace_key)"""
_SEGMENTS = """
    SELECT
        s.* REPLACE (seeks::UBIGINT[] AS seeks), at_ns, row_number() OVER (PARTITION BY trace_key) AS slot,
        stated_conversation_id IS NOT NULL AS is_named,
        printf('%016x%08x%08x', epoch_us(started_at), history_length, turn_digest >> 32)
            || printf('%s%s%x', s.trace_id, span_id, at_ns) AS share_order
    FROM (FROM derived.segments WHERE NOT superseded) s JOIN shipped_traces USING (trace_key)"""
_MESSAGES = "FROM derived.messages JOIN derived.bodies USING (body_key)"
_STEPS = """
    SELECT steps.* REPLACE (
        context_keys::BIGINT[] AS context_keys,
        coalesce(result, substring(text, result_start, result_length)) AS result
    )
    FROM derived.steps LEFT JOIN derived.bodies ON body_key = result_key"""


class Sent(NamedTuple):
    """The digests of what need not be shipped again."""

    fragments: pa.Array = _NO_DIGESTS
    bodies: pa.Array = _NO_DIGESTS
    logs: pa.Array = _NO_DIGESTS
    """Log records with no trace make up one trace that never stops growing, so only its new ones are sent."""


def first_batch(connection: Connection, trace_keys: Sequence[int]) -> Sequence[int]:
    """As many of these as are shipped together, by their size: one at least."""
    sizes = trace_sizes(Tables(connection), trace_keys)
    fitting = sum(total <= _BATCH_BYTES for total in accumulate(sizes[key] for key in trace_keys))
    return trace_keys[: max(fitting, 1)]


def read_traces(connection: Connection, trace_keys: Collection[int]) -> pa.Table:
    """`at_ns` is the start of the first span that arrived.

    It must never change. A coding assistant's turn is there before any span, so its trace has a number of its own.
    """
    chosen = _chosen(trace_keys)
    return connection.sql(f"""
        SELECT
            trace_key, trace_id,
            if(digest IN (SELECT digest FROM facts.session_members), digest >> 32, coalesce(at_ns, 0)) AS at_ns,
            coalesce(span_count, 0) AS span_count
        FROM (FROM facts.traces WHERE {chosen})
        LEFT JOIN (
            SELECT trace_key, arg_min(start_ns, rowid) AS at_ns, count(*) AS span_count
            FROM facts.spans WHERE {chosen} GROUP BY ALL
        ) USING (trace_key)""").to_arrow_table()


class ShippedRows:
    """Each method gives the rows for one of ClickHouse's tables, in chunks."""

    def __init__(self, connection: Connection, traces: pa.Table, sent: Sent) -> None:
        """`traces` come from `read_traces`, in the transaction that `connection` is still in."""
        self._connection = connection
        self._chosen = _chosen(traces["trace_key"].to_pylist())
        connection.register("shipped_traces", traces)
        connection.register("sent_logs", pa.table({"digest": sent.logs}))

        spans, logs, steps = map(self._of_traces, (_SPANS, _LOGS, _STEPS))
        fragments = self._digests(ContentRow, "content_key", spans["content_keys"], logs["content_keys"])
        bodies = self._digests(BodyRow, "body_key", *[steps[name] for name in _BODY_KEYS])
        self._spans = _with_digests(spans, fragments, "content_keys")
        self._logs = _with_digests(logs, fragments, "content_keys")
        self._steps = _with_digests(steps, bodies, *_BODY_KEYS)
        self._new_fragments = _unsent(fragments, sent.fragments)
        self._new_bodies = _unsent(bodies, sent.bodies)

        traceless = logs["slot"].filter(pc.equal(logs["trace_id"], ""))
        added = zip(sent, (self._new_fragments["digest"], self._new_bodies["digest"], traceless), strict=True)
        self.sent = Sent._make(pa.concat_arrays([old, *new.chunks])[-_REMEMBERED_DIGESTS:] for old, new in added)
        """What will have been sent, once all of these rows have."""

    def fragments(self) -> Iterator[pa.Table]:
        return self._chunks(ContentRow, self._with_keys(ContentRow, "content_key", self._new_fragments["key"]))

    def bodies(self) -> Iterator[pa.Table]:
        return self._chunks(BodyRow, self._with_keys(BodyRow, "body_key", self._new_bodies["key"]))

    def spans(self) -> Iterator[pa.Table]:
        return self._chunks(SpanRow, self._spans)

    def logs(self) -> Iterator[pa.Table]:
        return self._chunks(LogRow, self._logs)

    def trace_rows(self, kind: type[Row]) -> Iterator[pa.Table]:
        return self._chunks(kind, self._of_traces(_TRACE_ROWS.format(kind.table)))

    def segments(self) -> Iterator[pa.Table]:
        """A segment's row holds its messages and steps, as one list for each of their columns."""
        segments = self._of_traces(_SEGMENTS)
        nested: dict[str, tuple[type[Row], pa.Table]] = {
            "message": (BodyRow, self._of_traces(_MESSAGES)),
            "step": (StepRow, self._steps),
        }
        sizes = dict.fromkeys(segments["segment_key"].to_pylist(), 0)
        tables: list[tuple[type[Row], pa.Table]] = [(SegmentRow, segments), *nested.values()]
        for kind, rows in tables:
            for key, size in zip(rows["segment_key"].to_pylist(), whole_sizes(rows, _content(kind)), strict=True):
                if key in sizes:
                    sizes[key] += size
        for cells in chunks(segments, sizes.values(), _CHUNK_BYTES):
            chunk = self._restored(SegmentRow, cells)
            for name, (kind, rows) in nested.items():
                own = rows.filter(pc.is_in(rows["segment_key"], cells["segment_key"]))
                chunk = _nested(chunk, name, self._restored(kind, own))
            yield chunk

    def _chunks(self, kind: type[Row], rows: pa.Table) -> Iterator[pa.Table]:
        for cells in chunks(rows, whole_sizes(rows, _content(kind)), _CHUNK_BYTES):
            yield self._restored(kind, cells)

    def _restored(self, kind: type[Row], cells: pa.Table) -> pa.Table:
        rows = restored(self._connection, cells, _content(kind))
        return self._select(_WITH_WHOLE_PARTS, "shipped_bodies", rows) if kind is BodyRow else rows

    def _select(self, query: str, name: str, rows: pa.Table) -> pa.Table:
        # Not with `register`, which holds on to the rows until the transaction ends.
        return cast(DuckDBPyRelation, self._connection.from_arrow(rows).query(name, query)).to_arrow_table()

    def _of_traces(self, query: str) -> pa.Table:
        return self._connection.sql(f"{query} WHERE {self._chosen}").to_arrow_table()

    def _with_keys(self, kind: type[Row], key: str, keys: pa.Array | pa.ChunkedArray, columns: str = "*") -> pa.Table:
        query = f"SELECT {columns} FROM {kind.table} SEMI JOIN wanted USING ({key})"
        return self._select(query, "wanted", pa.table({key: keys}))

    def _digests(self, kind: type[Row], key: str, *references: pa.ChunkedArray) -> pa.Table:
        """The `key` and `digest` of each shared row that these columns refer to."""
        flat = [pc.list_flatten(column) if pa.types.is_list(column.type) else column for column in references]
        keys = pa.concat_arrays([pc.unique(column).cast(pa.int64()) for column in flat]).unique().drop_null()
        return self._with_keys(kind, key, keys, f"{key} AS key, digest")


def _unsent(digests: pa.Table, sent: pa.Array) -> pa.Table:
    return digests.filter(pc.invert(pc.is_in(digests["digest"], sent)))


def _chosen(trace_keys: Collection[int]) -> str:
    return f"trace_key BETWEEN {min(trace_keys)} AND {max(trace_keys)} AND trace_key {among(trace_keys)}"


def _content(kind: type[Row]) -> list[str]:
    return content_columns()[kind.table]


def _with_digests(rows: pa.Table, digests: pa.Table, *key_columns: str) -> pa.Table:
    def of(keys: pa.Array) -> pa.Array:
        return digests["digest"].combine_chunks().take(pc.index_in(keys, digests["key"]))

    for name in key_columns:
        keys = rows[name].combine_chunks()
        swapped = pa.ListArray.from_arrays(keys.offsets, of(keys.values)) if pa.types.is_list(keys.type) else of(keys)
        rows = rows.set_column(rows.schema.get_field_index(name), name, swapped)
    return rows


def _nested(segments: pa.Table, name: str, rows: pa.Table) -> pa.Table:
    rows = rows.take(pc.sort_indices(pc.index_in(rows["segment_key"], segments["segment_key"])))
    offsets = pa.array([0, *accumulate(segments[f"{name}_count"].to_pylist())], pa.int32())
    for column in rows.column_names:
        lists = pa.ListArray.from_arrays(offsets, rows[column].combine_chunks())
        segments = segments.append_column(f"{name}.{column}", lists)
    return segments
