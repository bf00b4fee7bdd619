"""Writes what arrived. The first copy of a span or log record stands, so a resend changes nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.keys.dictionary import Dictionary
from turnscope_collector.store.keys.swapping import Keys, distinct_digests
from turnscope_collector.store.rows import ContentRow, LogRow, SpanRow
from turnscope_collector.store.sessions import add_members
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace

ChangedTraces = dict[Trace, PreparedBatch | None]
"""Traces that have new facts, each with the batch that holds all of its records, if one does."""


class Added(NamedTuple):
    """How much of a request was new."""

    spans: int = 0
    logs: int = 0


class Facts:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._contents = Dictionary(tables, ContentRow.table, "content_key")

    def write(self, batches: Sequence[PreparedBatch], traces: Mapping[int, Trace]) -> tuple[list[Added], ChangedTraces]:
        changed: ChangedTraces = {}
        known_logs = self._stored_logs(batches)
        new_spans = [_new_spans(batch, traces, changed) for batch in batches]
        new_logs = [_new_logs(batch, traces, changed, known_logs) for batch in batches]
        spans, logs = pa.concat_tables(new_spans), pa.concat_tables(new_logs)
        trace_keys = Keys({digest: trace.key for digest, trace in traces.items()})
        content_keys = self._contents.keys(
            distinct_digests(spans["content_keys"], logs["content_keys"]),
            pa.concat_tables([each.contents for each in batches]),
        )
        for table, rows in ((SpanRow.table, spans), (LogRow.table, logs)):
            self._tables.insert(table, content_keys.swapped(trace_keys.swapped(rows, "trace_key"), "content_keys"))
        if members := {member for batch in batches for member in batch.sessions.members}:
            joined = add_members(self._tables, members)
            changed.update({trace: None for trace in changed if trace.digest in joined})
        return list(map(Added, map(len, new_spans), map(len, new_logs))), changed

    def _stored_logs(self, batches: Sequence[PreparedBatch]) -> set[int]:
        digests = [digest for batch in batches for digest in batch.logs["digest"].to_pylist()]
        if not digests:
            return set()
        query = f"SELECT digest FROM facts.logs WHERE digest {among(digests, 'UBIGINT')}"
        return {digest for (digest,) in self._tables.select(query)}


def _new_spans(batch: PreparedBatch, traces: Mapping[int, Trace], changed: ChangedTraces) -> pa.Table:
    is_new = []
    for trace_digest, span_id in zip(*batch.spans.select(["trace_key", "span_id"]).to_pydict().values(), strict=True):
        trace = traces[trace_digest]
        is_new.append(span_id not in trace.span_ids)
        if is_new[-1]:
            if changed.get(trace) is not batch:
                changed[trace] = None if trace.span_ids else batch
            trace.span_ids.add(span_id)
    return batch.spans if all(is_new) else batch.spans.filter(pa.array(is_new, pa.bool_()))


def _new_logs(batch: PreparedBatch, traces: Mapping[int, Trace], changed: ChangedTraces, known: set[int]) -> pa.Table:
    is_new = []
    in_sessions = {digest for digest, _ in batch.sessions.members}
    columns = batch.logs.select(["trace_key", "span_id", "digest"]).to_pydict()
    for trace_digest, span_id, digest in zip(*columns.values(), strict=True):
        is_new.append(digest not in known)
        known.add(digest)
        is_spanless = trace_digest in batch.spanless_traces
        if is_new[-1] and trace_digest in in_sessions and not is_spanless:
            trace = traces[trace_digest]
            if changed.get(trace) is not batch:
                changed[trace] = None if trace.has_logs or trace.span_ids else batch
            trace.has_logs = True
        elif is_new[-1] and (span_id or is_spanless):
            trace = traces[trace_digest]
            trace.has_logs = True
            if is_spanless or span_id in trace.span_ids:
                changed[trace] = None
    return batch.logs if all(is_new) else batch.logs.filter(pa.array(is_new, pa.bool_()))
