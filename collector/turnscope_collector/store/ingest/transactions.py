"""The transactions that add data. Only the writer's thread runs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from turnscope_collector import error_log
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.database import MEMORY_ERRORS, STORAGE_ERRORS, shed_cache
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.derivation.deriver import Deriver
from turnscope_collector.store.derivation.replace import Derived
from turnscope_collector.store.ingest.batch import Parcel
from turnscope_collector.store.ingest.facts import Added, Facts
from turnscope_collector.store.ingest.traces import Trace, Traces
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.rows import StaleRow
from turnscope_collector.store.tables import Tables

_SMALL_TRACE = 500


class Memory:
    """All that the writer remembers of the tables."""

    def __init__(self, tables: Tables) -> None:
        self.traces = Traces(tables)
        self.facts = Facts(tables)
        self._tables = tables
        self.stale = {key for (key,) in tables.select("FROM derived.stale_traces")}
        self.large: set[int] = set()
        """Stale traces that wait until somebody asks, since each small batch would otherwise cost all of one again."""
        self.being_derived: dict[int, bool] = {}
        """Traces that are being assembled on another thread, and whether each has grown since its facts were read."""

    @cached_property
    def derived(self) -> Derived:
        """Made on first use, so that facts can be stored whatever state the derived tables are in."""
        return Derived(self._tables)


class Ingest:
    def __init__(self, tables: Tables, crash_log: CrashLog) -> None:
        self.tables = tables
        self.deriver = Deriver(self, crash_log)
        self.is_behind = True
        """Whether any trace may be waiting for `catch_up`."""

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.tables)

    def forget(self) -> None:
        """For after a rollback, or any change to the tables that was made behind this object's back."""
        self.__dict__.pop("memory", None)
        self.is_behind = True

    @contextmanager
    def transaction(self) -> Iterator[Memory]:
        try:
            with self.tables.transaction():
                yield self.memory
        except BaseException:
            self.forget()
            raise
        self.is_behind = bool(self.memory.stale)

    def write(self, parcels: Sequence[Parcel]) -> list[Added]:
        """Store the facts, and the turns that came ready-made. The other traces are put off, to be derived in bulk."""
        self.deriver.keep_up()
        try:
            added = self._write(parcels, use_drafts=True)
        except Exception as error:
            if isinstance(error, STORAGE_ERRORS) and not isinstance(error, MEMORY_ERRORS):
                raise
            error_log.record(error)
            # The facts come first. `catch_up` finds out which trace caused the error.
            added = self._write(parcels, use_drafts=False)
        if any(parcel.draft for parcel in parcels):
            shed_cache(self.tables.connection)
        return added

    def catch_up(self) -> None:
        """Derive some of the traces that were put off. Call it until `is_behind` is false."""
        self.deriver.derive_a_batch()

    def stale_traces(self) -> set[int]:
        self.is_behind = bool(self.memory.stale)
        return self.memory.stale

    def _write(self, parcels: Sequence[Parcel], use_drafts: bool) -> list[Added]:
        with self.transaction() as memory:
            traces = memory.traces.open(trace_id for parcel in parcels for trace_id in parcel.trace_ids)
            added, outdated = memory.facts.write(parcels, traces)
            drafted = {
                trace: parcel
                for trace, parcel in outdated.items()
                if use_drafts and parcel and parcel.draft and not trace.has_logs
            }
            if drafted:
                memory.derived.add_drafted(drafted)
            self._put_off(memory, [trace for trace in outdated if trace not in drafted])
            memory.traces.remember(traces.values())
            note_changes(self.tables, [trace.key for trace in traces.values()] if any(map(any, added)) else ())
        return added

    def _put_off(self, memory: Memory, traces: Sequence[Trace]) -> None:
        rows = [StaleRow(trace.key) for trace in traces if trace.key not in memory.stale]
        self.tables.insert(StaleRow.table, as_table(StaleRow, rows))
        memory.stale.update(trace.key for trace in traces)
        memory.large.update(trace.key for trace in traces if len(trace.span_ids) > _SMALL_TRACE)
        memory.being_derived.update({trace.key: True for trace in traces if trace.key in memory.being_derived})
