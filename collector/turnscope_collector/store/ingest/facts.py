"""Writes what arrived. The first copy of a span or log record stands, so a resend changes nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.store.content.dictionary import SharedTable
from turnscope_collector.store.content.keys import Keys, mentioned
from turnscope_collector.store.ingest.batch import Parcel
from turnscope_collector.store.ingest.traces import Trace
from turnscope_collector.store.rows import ContentRow, LogRow, SpanRow
from turnscope_collector.store.tables import Tables, among

Outdated = dict[Trace, Parcel | None]
"""Traces that have new facts, each with the parcel that holds all of its spans, if one does."""


class Added(NamedTuple):
    """How much of a request was new."""

    spans: int = 0
    logs: int = 0


class Facts:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._contents = SharedTable(tables, ContentRow.table, "content_key")

    def write(self, parcels: Sequence[Parcel], traces: Mapping[int, Trace]) -> tuple[list[Added], Outdated]:
        outdated: Outdated = {}
        known_logs = self._stored_logs(parcels)
        new_spans = [_new_spans(parcel, traces, outdated) for parcel in parcels]
        new_logs = [_new_logs(parcel, traces, outdated, known_logs) for parcel in parcels]
        spans, logs = pa.concat_tables(new_spans), pa.concat_tables(new_logs)
        trace_keys = Keys({digest: trace.key for digest, trace in traces.items()})
        content_keys = self._contents.keys(
            mentioned(spans["content_keys"], logs["content_keys"]),
            pa.concat_tables([each.contents for each in parcels]),
        )
        for table, rows in ((SpanRow.table, spans), (LogRow.table, logs)):
            self._tables.insert(table, content_keys.swapped(trace_keys.swapped(rows, "trace_key"), "content_keys"))
        return list(map(Added, map(len, new_spans), map(len, new_logs))), outdated

    def _stored_logs(self, parcels: Sequence[Parcel]) -> set[int]:
        digests = [digest for parcel in parcels for digest in parcel.logs["digest"].to_pylist()]
        if not digests:
            return set()
        query = f"SELECT digest FROM facts.logs WHERE digest {among(digests, 'UBIGINT')}"
        return {digest for (digest,) in self._tables.select(query)}


def _new_spans(parcel: Parcel, traces: Mapping[int, Trace], outdated: Outdated) -> pa.Table:
    is_new = []
    for trace_digest, span_id in zip(*parcel.spans.select(["trace_key", "span_id"]).to_pydict().values(), strict=True):
        trace = traces[trace_digest]
        is_new.append(span_id not in trace.span_ids)
        if is_new[-1]:
            if outdated.get(trace) is not parcel:
                outdated[trace] = None if trace.span_ids else parcel
            trace.span_ids.add(span_id)
    return parcel.spans if all(is_new) else parcel.spans.filter(is_new)


def _new_logs(parcel: Parcel, traces: Mapping[int, Trace], outdated: Outdated, known: set[int]) -> pa.Table:
    is_new = []
    columns = parcel.logs.select(["trace_key", "span_id", "digest"]).to_pydict()
    for trace_digest, span_id, digest in zip(*columns.values(), strict=True):
        is_new.append(digest not in known)
        known.add(digest)
        if is_new[-1] and span_id:
            trace = traces[trace_digest]
            trace.has_logs = True
            if span_id in trace.span_ids:
                outdated[trace] = None
    return parcel.logs if all(is_new) else parcel.logs.filter(is_new)
