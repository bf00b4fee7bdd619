"""The transactions that add data. Only the writer's thread runs them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from turnscope_collector import error_log
from turnscope_collector.store.database import MEMORY_ERRORS, STORAGE_ERRORS, drop_cached_blocks
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.ingest.deriver import Deriver
from turnscope_collector.store.ingest.facts import Added
from turnscope_collector.store.ingest.inbox import Entry, Inbox
from turnscope_collector.store.ingest.packed import Packed
from turnscope_collector.store.ingest.state import CachedTables, WriterState
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.traces import Trace

_LARGE_BATCH_BYTES = 50_000


class Ingest(CachedTables):
    def __init__(self, tables: Tables, crash_log: CrashLog) -> None:
        super().__init__(tables)
        self.deriver = Deriver(self, crash_log)
        self.inbox = Inbox(tables)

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


def _derived_rows(traces: Mapping[Trace, PreparedBatch]) -> DerivedRows:
    """Each trace's rows, from the batch that holds it whole."""
    digests: dict[PreparedBatch, list[int]] = defaultdict(list)
    for trace, batch in traces.items():
        digests[batch].append(trace.digest)
    return DerivedRows.joined(
        [batch.derived_rows.only(wanted) for batch, wanted in digests.items() if batch.derived_rows]
    )
