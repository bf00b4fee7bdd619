"""What the writer knows about the traces it has met lately, so that more spans of one need no look-up."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from turnscope_collector.neutral.step import Step
from turnscope_collector.recent import Recent
from turnscope_collector.store.rows import TraceRow
from turnscope_collector.store.tables import Tables, among

_REMEMBERED_SPANS = 5_000


class Trace(Struct, gc=False, eq=False):
    key: int
    trace_id: str
    span_ids: set[str] = field(default_factory=set)
    logged_span_ids: set[str] = field(default_factory=set)
    """The spans that log records name, whether or not they have arrived."""
    steps: dict[str, Step] = field(default_factory=dict)
    """The spans that are already read. The others must be read from the facts."""
    derived_spans: int = 0
    """How many spans it had when its derived rows were last made; an upper bound if that is not known."""


class Traces:
    """Remembers what the open transaction wrote, so it must be thrown away if that rolls back."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._recent: Recent[str, Trace] = Recent(_REMEMBERED_SPANS)
        self._last_key = tables.last_key("facts.traces", "trace_key")

    def open(self, trace_ids: Iterable[str]) -> dict[str, Trace]:
        """Find these traces, and add those that are new."""
        found = {trace_id: self._recent.get(trace_id) for trace_id in trace_ids}
        traces = {trace_id: trace for trace_id, trace in found.items() if trace}
        digests = {trace_id: xxh3_64_intdigest(trace_id.encode()) for trace_id in found if trace_id not in traces}
        if not digests:
            return traces
        stored = self._tables.select(
            f"SELECT trace_key, trace_id FROM facts.traces WHERE digest {among(digests.values(), 'UBIGINT')}"
        )
        traces.update((trace.trace_id, trace) for trace in self._loaded(stored))
        rows = []
        for trace_id, digest in digests.items():
            if trace_id not in traces:
                self._last_key += 1
                traces[trace_id] = Trace(self._last_key, trace_id)
                rows.append(TraceRow(self._last_key, digest, trace_id))
        self._tables.insert(rows)
        return traces

    def by_key(self, keys: Collection[int]) -> list[Trace]:
        stored = self._tables.select(
            f"SELECT trace_id FROM facts.traces WHERE trace_key {among(keys)} ORDER BY trace_key"
        )
        return list(self.open([trace_id for (trace_id,) in stored]).values())

    def remember(self, traces: Iterable[Trace]) -> None:
        for trace in traces:
            # Capped, so that one huge trace does not push out every other each time it grows.
            self._recent.put(trace.trace_id, trace, min(len(trace.span_ids) + 1, _REMEMBERED_SPANS // 10))

    def _loaded(self, stored: list[tuple[int, str]]) -> Collection[Trace]:
        traces = {key: Trace(key, trace_id) for key, trace_id in stored}
        if not traces:
            return ()
        wanted = f"WHERE trace_key {among(traces)} AND span_id IS NOT NULL"
        for key, span_id in self._tables.select(f"SELECT trace_key, span_id FROM facts.spans {wanted}"):
            traces[key].span_ids.add(span_id)
            traces[key].derived_spans += 1
        for key, span_id in self._tables.select(f"SELECT DISTINCT trace_key, span_id FROM facts.logs {wanted}"):
            traces[key].logged_span_ids.add(span_id)
        return traces.values()
