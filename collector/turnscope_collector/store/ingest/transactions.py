"""The transactions that add data. Only the writer's thread runs them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from turnscope_collector import error_log
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.database import MEMORY_ERRORS, STORAGE_ERRORS, drop_cached_blocks
from turnscope_collector.store.derivation.conversation_findings import ConversationFindings
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.derivation.deriver import Deriver
from turnscope_collector.store.derivation.own_prices import read_own_prices
from turnscope_collector.store.derivation.replace import DerivedTables
from turnscope_collector.store.derivation.step_cache import StepCache
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.ingest.facts import Added, Facts
from turnscope_collector.store.ingest.inbox import Entry, Inbox
from turnscope_collector.store.ingest.packed import Packed
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.rows import StaleRow
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.traces import Trace, Traces

_SMALL_TRACE_SPANS = 500
_LARGE_BATCH_BYTES = 50_000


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


class Ingest:
    def __init__(self, tables: Tables, crash_log: CrashLog) -> None:
        self.tables = tables
        self.deriver = Deriver(self, crash_log)
        self.inbox = Inbox(tables)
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

    def write(self, batches: Sequence[PreparedBatch]) -> list[Added]:
        """Store the facts, and the turns of traces that arrived whole. Other traces go stale, to be derived in bulk."""
        self.empty_inbox()
        self.deriver.keep_up()
        try:
            added = self._write(batches, use_derived_rows=True)
        except Exception as error:
            if isinstance(error, STORAGE_ERRORS) and not isinstance(error, MEMORY_ERRORS):
                raise
            error_log.record(error)
            # The facts come first. `catch_up` finds out which trace caused the error.
            added = self._write(batches, use_derived_rows=False)
        if any(batch.derived_rows or batch.size > _LARGE_BATCH_BYTES for batch in batches):
            drop_cached_blocks(self.tables.connection)
        return added

    def accept(self, entries: Sequence[Entry]) -> None:
        if self.inbox.is_full:
            self.empty_inbox()
        self.inbox.add(self.tables, entries)

    def keep_up(self) -> None:
        """The work that is left for when the inbox has waited long enough."""
        self.empty_inbox()
        self.deriver.keep_up()

    def empty_inbox(self) -> None:
        """Store its requests as facts. Their traces go stale, and their steps are kept for deriving them."""
        if not (entries := self.inbox.entries):
            return
        self.inbox.postpone()
        if not self._try_to_store(entries, erase_inbox=True):
            self.inbox.set_aside += [each for each in entries if not self._try_to_store([each], erase_inbox=False)]
            with self.transaction():
                self.inbox.erase(self.tables)
        self.inbox.forget()
        drop_cached_blocks(self.tables.connection)

    def catch_up(self) -> None:
        """Derive some of the stale traces. Call it until `is_behind` is false."""
        self.deriver.derive_a_batch()

    def stale_traces(self) -> set[int]:
        self.is_behind = self.state.is_behind
        return self.state.stale

    def _try_to_store(self, entries: Sequence[Entry], erase_inbox: bool) -> bool:
        try:
            batch = PreparedBatch.of_facts(Packed.joined([each.request.packed for each in entries]))
            with self.transaction() as state:
                traces = state.traces.find_or_add(batch.trace_ids)
                for packed, steps, _ in (each.request for each in entries if each.request.steps):
                    for row in packed.spans:
                        if row.span_id not in (trace := traces[row.trace_key]).span_ids:
                            state.steps.add(trace.key, row, steps[row.trace_id][row.span_id], packed.contents)
                self._add(state, [batch], traces, use_derived_rows=False)
                if erase_inbox:
                    self.inbox.erase(self.tables)
        except (*STORAGE_ERRORS, *MEMORY_ERRORS):
            raise
        except Exception as error:
            error_log.record(error)
            return False
        return True

    def _write(self, batches: Sequence[PreparedBatch], use_derived_rows: bool) -> list[Added]:
        with self.transaction() as state:
            traces = state.traces.find_or_add(trace_id for batch in batches for trace_id in batch.trace_ids)
            return self._add(state, batches, traces, use_derived_rows)

    def _add(
        self, state: WriterState, batches: Sequence[PreparedBatch], traces: Mapping[int, Trace], use_derived_rows: bool
    ) -> list[Added]:
        added, changed = state.facts.write(batches, traces)
        whole = {
            trace: batch
            for trace, batch in changed.items()
            if use_derived_rows and batch and batch.derived_rows and not (trace.has_logs and trace.span_ids)
            if batch.own_prices == state.own_prices
        }
        if whole:
            state.derived.add(whole, _derived_rows(whole))
        self._mark_stale(state, [trace for trace in changed if trace not in whole])
        state.stale_bytes += sum(batch.size for batch in batches) if len(whole) < len(changed) else 0
        state.traces.cache(traces.values())
        note_changes(self.tables, [trace.key for trace in traces.values()] if any(map(any, added)) else ())
        return added

    def _mark_stale(self, state: WriterState, traces: Sequence[Trace]) -> None:
        rows = [StaleRow(trace.key) for trace in traces if trace.key not in state.stale]
        self.tables.insert(StaleRow.table, as_table(StaleRow, rows))
        state.stale.update(trace.key for trace in traces)
        large = [trace for trace in traces if len(trace.span_ids) > _SMALL_TRACE_SPANS]
        state.large.update(trace.key for trace in large)
        self.large_trace_ids.update(trace.trace_id for trace in large)
        state.being_derived.update({trace.key: True for trace in traces if trace.key in state.being_derived})


def _derived_rows(traces: Mapping[Trace, PreparedBatch]) -> DerivedRows:
    """Each trace's rows, from the batch that holds it whole."""
    digests: dict[PreparedBatch, list[int]] = defaultdict(list)
    for trace, batch in traces.items():
        digests[batch].append(trace.digest)
    return DerivedRows.joined(
        [batch.derived_rows.only(wanted) for batch, wanted in digests.items() if batch.derived_rows]
    )
