"""What the writer remembers of the tables, and the transactions that keep the two in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation.conversation_findings import ConversationFindings
from turnscope_collector.store.derivation.own_prices import read_own_prices
from turnscope_collector.store.derivation.replace import DerivedTables
from turnscope_collector.store.derivation.step_cache import StepCache
from turnscope_collector.store.ingest.facts import Facts
from turnscope_collector.store.rows import StaleRow
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.traces import Trace, Traces

_SMALL_TRACE_SPANS = 500


class WriterState:
    """What the writer caches of the tables, to save looking it up."""

    def __init__(self, tables: Tables) -> None:
        self.traces = Traces(tables)
        self.facts = Facts(tables)
        self.steps = StepCache()
        self._tables = tables
        self.own_prices = read_own_prices(tables)
        self.stale = {key for (key,) in tables.select("FROM derived.stale_traces")}
        self.findings = ConversationFindings(tables)
        self.stale_bytes = 0
        """About how much has been put off since no ordinary trace was stale."""
        self.large: set[int] = set()
        """Stale traces that wait for a query. Deriving a large trace again for each new span would be quadratic."""
        self.with_new_copies: set[int] = set()
        """Traces that the open transaction must mark stale, because another record of one of their events changed."""
        self.with_copies: set[int] = set()
        """The traces that are stale for that reason."""
        self.being_derived: dict[int, bool] = {}
        """Traces that are being assembled on another thread, and whether each has grown since its facts were read."""

    @property
    def is_behind(self) -> bool:
        return bool(self.stale or self.findings.notes)

    @cached_property
    def derived(self) -> DerivedTables:
        """Made on first use, so that facts can be stored whatever state the derived tables are in."""
        return DerivedTables(self._tables, self.findings, self.with_new_copies)


class CachedTables:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.large_trace_ids: set[str] = set()
        """Those that grew large while this process had the database open."""
        self.is_behind = True
        """Whether any trace or conversation may be waiting for `catch_up`."""

    @cached_property
    def state(self) -> WriterState:
        return WriterState(self.tables)

    def forget(self) -> None:
        """Drop the cached state. Call this after a rollback, or after changing the tables in any other way."""
        self.__dict__.pop("state", None)
        self.is_behind = True

    @contextmanager
    def transaction(self) -> Iterator[WriterState]:
        try:
            with self.tables.transaction():
                yield (state := self.state)
                if state.with_new_copies:
                    self._mark_stale(state, state.traces.stored(state.with_new_copies))
                    state.with_copies |= state.with_new_copies & state.stale
                    state.with_new_copies.clear()
        except BaseException:
            self.forget()
            raise
        self.is_behind = self.state.is_behind

    def stale_traces(self) -> set[int]:
        self.is_behind = self.state.is_behind
        return self.state.stale

    def _mark_stale(self, state: WriterState, traces: Sequence[Trace]) -> None:
        rows = [StaleRow(trace.key) for trace in traces if trace.key not in state.stale]
        self.tables.insert(StaleRow.table, as_table(StaleRow, rows))
        state.stale.update(trace.key for trace in traces)
        large = [trace for trace in traces if len(trace.span_ids) > _SMALL_TRACE_SPANS]
        state.large.update(trace.key for trace in large)
        self.large_trace_ids.update(trace.trace_id for trace in large)
        state.being_derived.update({trace.key: True for trace in traces if trace.key in state.being_derived})
