"""Finds and adds traces. Recent ones are cached, so that further spans of one need no look-up."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field

from turnscope_collector.recent import Recent
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.keys.bloom_filter import BloomFilter
from turnscope_collector.store.rows import TraceRow, trace_digest
from turnscope_collector.store.tables import Tables, among

_CACHED_SPANS = 30_000


class Trace(Struct, gc=False, eq=False):
    key: int
    digest: int
    trace_id: str
    span_ids: set[str] = field(default_factory=set)
    has_logs: bool = False


class Traces:
    """Remembers what the open transaction wrote, so it must be thrown away if that rolls back."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._recent: Recent[int, Trace] = Recent(_CACHED_SPANS)
        self._bloom_filter = BloomFilter(tables, "SELECT digest FROM facts.traces")
        self._last_key = tables.last_key(TraceRow.table, "trace_key")

    def find_or_add(self, trace_ids: Iterable[str]) -> dict[int, Trace]:
        """Find these traces, and add those that are new. Returns them by digest."""
        wanted = {trace_digest(trace_id): trace_id for trace_id in trace_ids}
        traces = {digest: trace for digest in wanted if (trace := self._recent.get(digest))}
        if maybe_stored := self._bloom_filter.add([digest for digest in wanted if digest not in traces]):
            traces.update((trace.digest, trace) for trace in self._with_span_ids(maybe_stored))
        rows = []
        for digest, trace_id in wanted.items():
            if digest not in traces:
                self._last_key += 1
                traces[digest] = Trace(self._last_key, digest, trace_id)
                rows.append(TraceRow(self._last_key, digest, trace_id))
        self._tables.insert(TraceRow.table, as_table(TraceRow, rows))
        return traces

    def stored(self, keys: Collection[int]) -> list[Trace]:
        """These traces, without their `span_ids`."""
        return self._stored(f"trace_key {among(keys)} ORDER BY trace_key") if keys else []

    def cache(self, traces: Iterable[Trace]) -> None:
        for trace in traces:
            # Capped, so that one huge trace does not push out every other each time it grows.
            self._recent.put(trace.digest, trace, min(len(trace.span_ids) + 1, _CACHED_SPANS // 100))

    def _stored(self, condition: str) -> list[Trace]:
        rows = self._tables.select(f"SELECT trace_key, digest, trace_id FROM facts.traces WHERE {condition}")
        traces = {row[0]: Trace(*row) for row in rows}
        logged = f"SELECT DISTINCT trace_key FROM facts.logs WHERE trace_key {among(traces)}"
        for (key,) in self._tables.select(logged) if traces else ():
            traces[key].has_logs = True
        return list(traces.values())

    def _with_span_ids(self, digests: Collection[int]) -> Collection[Trace]:
        traces = {trace.key: trace for trace in self._stored(f"digest {among(digests, 'UBIGINT')}")}
        spans = f"SELECT trace_key, span_id FROM facts.spans WHERE trace_key {among(traces)}"
        for key, span_id in self._tables.select(spans) if traces else ():
            traces[key].span_ids.add(span_id)
        return traces.values()
