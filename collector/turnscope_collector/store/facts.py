"""Writes what arrived. The first copy of a span or log record stands, so a resend changes nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from turnscope_collector.store.packing import Source, fragment
from turnscope_collector.store.parcel import PackedLog, PackedSpan, Parcel
from turnscope_collector.store.rows import ContentRow
from turnscope_collector.store.shared import SharedTable
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace


class Added(NamedTuple):
    """How much of a request was new."""

    spans: int = 0
    logs: int = 0


class Facts:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._contents: SharedTable[Source] = SharedTable(tables, ContentRow.table, "content_key", _content_row)

    def write(self, parcels: Sequence[Parcel], traces: Mapping[str, Trace]) -> tuple[list[Added], list[Trace]]:
        """Returns what each parcel added, and the traces whose derived rows that outdates."""
        known_logs = self._stored_logs(parcels)
        spans: list[PackedSpan] = []
        logs: list[PackedLog] = []
        added = []
        for parcel in parcels:
            new_logs = [log for log in parcel.logs if _take_log(log, traces[log.trace_id], known_logs)]
            new_spans = [span for span in parcel.spans if _take_span(span, traces[span.trace_id])]
            added.append(Added(len(new_spans), len(new_logs)))
            spans += new_spans
            logs += new_logs
        self._store_contents([*spans, *logs])
        self._tables.insert([span.row for span in spans])
        self._tables.insert([log.row for log in logs])
        outdated = [span.trace_id for span in spans]
        outdated += [log.trace_id for log in logs if log.row.span_id in traces[log.trace_id].span_ids]
        return added, [traces[trace_id] for trace_id in dict.fromkeys(outdated)]

    def _stored_logs(self, parcels: Sequence[Parcel]) -> set[int]:
        digests = [log.row.digest for parcel in parcels for log in parcel.logs]
        if not digests:
            return set()
        query = f"SELECT digest FROM facts.logs WHERE digest {among(digests, 'UBIGINT')}"
        return {digest for (digest,) in self._tables.select(query)}

    def _store_contents(self, records: Sequence[PackedSpan | PackedLog]) -> None:
        sources: dict[int, Source] = {}
        for record in records:
            sources.update(zip(record.fragments.digests, record.fragments.sources, strict=True))
        key_of = self._contents.keys(sources).__getitem__
        for record in records:
            record.row.content_keys = list(map(key_of, record.fragments.digests))


def _content_row(key: int, digest: int, source: Source) -> ContentRow:
    return ContentRow(key, digest, fragment(source))


def _take_span(span: PackedSpan, trace: Trace) -> bool:
    span_id = span.row.span_id
    if span_id in trace.span_ids:
        return False
    span.row.trace_key = trace.key
    trace.span_ids.add(span_id)
    if span_id not in trace.logged_span_ids:
        trace.steps[span_id] = span.step
    return True


def _take_log(log: PackedLog, trace: Trace, known: set[int]) -> bool:
    if log.row.digest in known:
        return False
    known.add(log.row.digest)
    log.row.trace_key = trace.key
    if span_id := log.row.span_id:
        trace.logged_span_ids.add(span_id)
        trace.steps.pop(span_id, None)
    return True
