"""Reads some traces as the rows that are shipped to ClickHouse.

Local keys mean nothing there, so shared content is referred to by its digest. A row that belongs to a trace is
identified by `at_ns`, `trace_id` and `slot`, which come from the data alone.
"""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from turnscope_collector.store.database import Connection
from turnscope_collector.store.rows import TRACE_ROWS
from turnscope_collector.store.tables import among

_REMEMBERED_DIGESTS = 1_000_000
_NO_DIGESTS = pa.array([], pa.uint64())
_BODY_KEYS = ("instructions_key", "definitions_key", "context_keys")

_PARTS = r"""
    CASE WHEN parts IS NOT NULL THEN meta.whole_parts(parts, text)
    WHEN text IS NULL OR regexp_matches(text, '[\x00-\x09\x0b-\x1f]')
    THEN json_array(json_object('type', 'text', 'content', text))::VARCHAR END AS parts"""
_ORIGIN = """
    resource ->> '$."service.name"' AS service_name, attributes AS attributes_template,
    content_keys::BIGINT[] AS digests, resource, scope, coalesce(details, '{}') AS details"""
_SPANS = f"""
    SELECT
        start_ns AS at_ns, trace_id, md5_number_lower(span_id) AS slot, span_id, parent_span_id, name,
        kind AS kind_code, end_ns, status_code, nullif(status_message, '') AS status_message,
        coalesce(events, '[]') AS events_template, {_ORIGIN}
    FROM facts.spans JOIN shipped_traces USING (trace_key)"""
_LOGS = f"""
    SELECT
        coalesce(nullif(time_ns, 0), observed_ns) AS at_ns, trace_id, digest AS slot, span_id, time_ns, observed_ns,
        ordinal, nullif(event_name, '') AS event_name, severity_number, nullif(severity_text, '') AS severity_text,
        body AS body_template, {_ORIGIN}
    FROM facts.logs JOIN shipped_traces USING (trace_key) ANTI JOIN sent_logs USING (digest)"""
_TRACE_ROWS = (
    "SELECT *, row_number() OVER (PARTITION BY trace_key) AS slot FROM {} JOIN shipped_traces USING (trace_key)"
)
_SEGMENTS = """
    SELECT
        s.* REPLACE (seeks::UBIGINT[] AS seeks), at_ns, row_number() OVER (PARTITION BY trace_key) AS slot,
        stated_conversation_id IS NOT NULL AS is_named,
        printf('%016x%08x%08x', epoch_us(started_at), history_length, turn_digest >> 32)
            || printf('%s%s%x', s.trace_id, span_id, at_ns) AS share_order
    FROM (FROM derived.segments WHERE NOT superseded) s JOIN shipped_traces USING (trace_key)"""
_STEPS = """
    SELECT steps.* REPLACE (
        context_keys::BIGINT[] AS context_keys,
        coalesce(result, substring(text, result_start, result_length)) AS result
    )
    FROM derived.steps LEFT JOIN derived.bodies ON body_key = result_key"""


class ShippedRows(NamedTuple):
    """In the order they must arrive: content before what uses it."""

    fragments: pa.Table
    bodies: pa.Table
    spans: pa.Table
    logs: pa.Table
    trace_rows: list[pa.Table]
    """A table for each of `TRACE_ROWS`."""
    segments: pa.Table


class Sent(NamedTuple):
    """The digests of what need not go again."""

    fragments: pa.Array = _NO_DIGESTS
    bodies: pa.Array = _NO_DIGESTS
    logs: pa.Array = _NO_DIGESTS
    """Log records with no trace make up one trace that never stops growing, so only its new ones are sent."""

    def including(self, rows: ShippedRows) -> "Sent":
        traceless = rows.logs["slot"].filter(pc.equal(rows.logs["trace_id"], ""))
        added = zip(self, (rows.fragments["digest"], rows.bodies["digest"], traceless), strict=True)
        return Sent._make(pa.concat_arrays([old, *new.chunks])[-_REMEMBERED_DIGESTS:] for old, new in added)


class TraceBatch:
    """For one batch of traces."""

    def __init__(self, connection: Connection, trace_keys: Collection[int]) -> None:
        self._connection = connection
        self._ours = f"trace_key BETWEEN {min(trace_keys)} AND {max(trace_keys)} AND trace_key {among(trace_keys)}"
        self.traces = self._select(f"""
            SELECT trace_key, trace_id, coalesce(at_ns, 0) AS at_ns, coalesce(span_count, 0) AS span_count
            FROM (FROM facts.traces WHERE {self._ours})
            LEFT JOIN (
                SELECT trace_key, arg_min(start_ns, rowid) AS at_ns, count(*) AS span_count
                FROM facts.spans WHERE {self._ours} GROUP BY ALL
            ) USING (trace_key)""")
        connection.register("shipped_traces", self.traces)

    def rows(self, sent: Sent) -> ShippedRows:
        for name, digests in sent._asdict().items():
            self._connection.register(f"sent_{name}", pa.table({"digest": digests}))
        spans, logs, steps = map(self._of_traces, (_SPANS, _LOGS, _STEPS))
        messages = self._of_traces("FROM derived.messages")
        fragment_keys = self._digests("facts.contents", "content_key", spans["digests"], logs["digests"])
        body_keys = self._digests("derived.bodies", "body_key", *[steps[name] for name in _BODY_KEYS])
        new_bodies = self._unsent("bodies", body_keys)
        texts = self._shared(
            f"* REPLACE ({_PARTS}) FROM derived.bodies",
            "body_key",
            _distinct(new_bodies, messages["body_key"]),
        )
        said = texts.take(pc.index_in(messages["body_key"], texts["body_key"]))
        for name in said.drop_columns("body_key").column_names:
            messages = messages.append_column(name, said[name])
        segments = _nested(self._of_traces(_SEGMENTS), "message", messages)
        return ShippedRows(
            self._shared(
                "digest, fragment FROM facts.contents", "content_key", self._unsent("fragments", fragment_keys)
            ),
            texts.filter(pc.is_in(texts["body_key"], new_bodies)),
            _swapped(spans, fragment_keys, "digests"),
            _swapped(logs, fragment_keys, "digests"),
            [self._of_traces(_TRACE_ROWS.format(kind.table)) for kind in TRACE_ROWS],
            _nested(segments, "step", _swapped(steps, body_keys, *_BODY_KEYS)),
        )

    def _select(self, query: str) -> pa.Table:
        return self._connection.sql(query).to_arrow_table()

    def _of_traces(self, query: str) -> pa.Table:
        return self._select(f"{query} WHERE {self._ours}")

    def _digests(self, table: str, key: str, *references: pa.ChunkedArray) -> pa.Table:
        self._connection.register("wanted", pa.table({key: _distinct(*references)}))
        return self._select(f"SELECT {key} AS key, digest FROM {table} SEMI JOIN wanted USING ({key})")

    def _unsent(self, name: str, digests: pa.Table) -> pa.Array:
        self._connection.register("wanted", digests)
        return self._select(f"SELECT key FROM wanted ANTI JOIN sent_{name} USING (digest)")["key"].combine_chunks()

    def _shared(self, source: str, key: str, keys: pa.Array) -> pa.Table:
        self._connection.register("wanted", pa.table({key: keys}))
        return self._select(f"SELECT {source} SEMI JOIN wanted USING ({key})")


def _distinct(*columns: pa.Array | pa.ChunkedArray) -> pa.Array:
    flat = [pc.list_flatten(column) if pa.types.is_list(column.type) else column for column in columns]
    return pa.concat_arrays([pc.unique(column).cast(pa.int64()) for column in flat]).unique().drop_null()


def _swapped(rows: pa.Table, digests: pa.Table, *names: str) -> pa.Table:
    def of(keys: pa.Array) -> pa.Array:
        return digests["digest"].combine_chunks().take(pc.index_in(keys, digests["key"]))

    for name in names:
        keys = rows[name].combine_chunks()
        swapped = pa.ListArray.from_arrays(keys.offsets, of(keys.values)) if pa.types.is_list(keys.type) else of(keys)
        rows = rows.set_column(rows.schema.get_field_index(name), name, swapped)
    return rows


def _nested(segments: pa.Table, name: str, rows: pa.Table) -> pa.Table:
    """Gives each segment its rows, as one list for each of their columns."""
    owners = pc.index_in(rows["segment_key"], segments["segment_key"])
    rows = rows.take(pc.sort_indices(owners)[: len(owners) - owners.null_count])
    offsets = pc.cumulative_sum(
        pa.concat_arrays([pa.array([0], pa.int32()), segments[f"{name}_count"].combine_chunks()])
    )
    for column in rows.column_names:
        lists = pa.ListArray.from_arrays(offsets, rows[column].combine_chunks())
        segments = segments.append_column(f"{name}.{column}", lists)
    return segments
