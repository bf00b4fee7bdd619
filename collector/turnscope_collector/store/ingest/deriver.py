"""Derives the stale traces, a batch at a time, so that no one trace can hold up the others.

A batch has three steps: read its facts, assemble its turns, store them. Only the first and last need the writer's
thread. A batch that fails is halved until the trace to blame stands alone, and that one is listed in `problems`.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import islice
from typing import Any

import duckdb

from turnscope_collector.store.database import MEMORY_ERRORS, STORAGE_ERRORS, has_readers
from turnscope_collector.store.derivation.conversation_findings import BATCH_CONVERSATIONS
from turnscope_collector.store.derivation.copies import SharedEvents
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.derivation.stored_facts import StoredFacts, trace_sizes
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.ingest.state import CachedTables, WriterState
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.sessions import derived_together
from turnscope_collector.store.tables import among
from turnscope_schemas.errors import TurnscopeError, UnavailableError

OnWriter = Callable[[Callable[[], Any]], Any]
"""Runs a function on the writer's thread."""
Progress = Callable[[int, int], None]
"""Is told how much is done, and of how much."""

BATCH_TRACES = 250
# Each thread that assembles a batch keeps several times its size. With images, 32 MiB cost the receiver 300 MB more.
BATCH_BYTES = 8 * 2**20
_LARGE_TRACE_BYTES = 32 * 2**20
# What the next query may have to wait for, apart from large traces.
_MOST_STALE_BYTES = 32 * 2**20
# The most traces in a batch, by how often the process has died over them. One `kill -9` proves nothing about a trace,
# so it is given up only after two crashes with no other in the batch.
_BATCH_TRACES_AFTER_CRASHES = (BATCH_TRACES, 16, 1, 1)
# Of stale conversations. More would make the first query after a flood of data wait.
_MOST_NOTES = 3 * BATCH_CONVERSATIONS

_log = logging.getLogger(__name__)


class Deriver:
    def __init__(self, cached: CachedTables, crash_log: CrashLog) -> None:
        self._cached = cached
        self._crash_log = crash_log

    def derive_all(self, on_writer: OnWriter, progress: Progress = lambda done, total: None) -> None:
        """Derive the traces that are stale now, assembling them on the calling thread while the writer carries on."""
        self._derive_each(on_writer(lambda: sorted(self._cached.stale_traces())), on_writer, progress)
        # Only now is it known which of them recorded the same events as other traces.
        self._derive_each(on_writer(lambda: sorted(self._cached.state.with_copies)), on_writer, lambda *_: None)
        # On a full disk the turns can still be read, with the findings that there are.
        with suppress(UnavailableError):
            for _ in range(0, on_writer(lambda: self._cached.state.findings.notes), BATCH_CONVERSATIONS):
                on_writer(self._update_findings)

    def _derive_each(self, keys: Sequence[int], on_writer: OnWriter, progress: Progress) -> None:
        waiting = deque(keys)
        while waiting:
            progress(len(keys) - len(waiting), len(keys))
            batch = on_writer(lambda: self._first_batch(list(islice(waiting, BATCH_TRACES))))
            if self._derive(batch, on_writer):
                for _ in batch:
                    waiting.popleft()

    def derive_a_batch(self) -> None:
        """Call this on the writer's thread."""
        if oldest := nsmallest(BATCH_TRACES, self._cached.stale_traces()):
            self._derive(self._first_batch(oldest), _call)
        else:
            self._update_findings()

    def keep_up(self) -> None:
        """Derive a batch of ordinary traces, if enough have gathered. A sender is waiting, so this never raises."""
        try:
            state = self._cached.state
            if state.findings.notes >= _MOST_NOTES:
                self._update_findings()
            small = (state.stale - state.large).difference(state.being_derived)
            if len(small) < BATCH_TRACES and (state.stale_bytes < _MOST_STALE_BYTES or not small):
                return
            sizes = trace_sizes(self._cached.tables, oldest := nsmallest(BATCH_TRACES, small))
            # A session is derived whole, however little of it is new.
            state.large.update(small.intersection(derived_together(self._cached.tables, oldest)))
            state.large.update(key for key in oldest if sizes[key] > _LARGE_TRACE_BYTES or self._crash_log.crashes[key])
            self._derive(self._first_batch([key for key in oldest if key not in state.large]), _call)
        except Exception as error:
            _log.error("Stale traces could not be derived", exc_info=error)

    def _update_findings(self) -> None:
        if self._cached.state.findings.notes:
            with self._cached.transaction() as state:
                state.findings.update_a_batch()

    def _first_batch(self, keys: Sequence[int]) -> Sequence[int]:
        """As many of the first traces as fit in a batch, and at least one."""
        stale = self._cached.state.stale.intersection(keys)
        groups = derived_together(self._cached.tables, stale)
        sizes: Counter[int] = Counter()
        for key, size in trace_sizes(self._cached.tables, stale.union(groups)).items():
            sizes[groups.get(key, key)] += size
        size, most_traces = 0, BATCH_TRACES
        for count, key in enumerate(keys):
            size += sizes.pop(groups.get(key, key), 0)
            crashes = min(self._crash_log.crashes[key], len(_BATCH_TRACES_AFTER_CRASHES) - 1)
            most_traces = min(most_traces, _BATCH_TRACES_AFTER_CRASHES[crashes])
            if count and (size > BATCH_BYTES or count >= most_traces):
                return keys[:count]
        return keys

    def _derive(self, keys: Sequence[int], on_writer: OnWriter) -> bool:
        """Returns false if the work was overtaken, by a deletion for instance, and must be done again."""
        crashes = max([self._crash_log.crashes[key] for key in keys], default=0)
        try:
            with self._crash_log.attempt(keys):
                if crashes < len(_BATCH_TRACES_AFTER_CRASHES):
                    return self._attempt(keys, on_writer)
            problem = f"turnscope ended {crashes} times while at work on it"
        except Exception as error:
            cause = (error.__cause__ or error) if isinstance(error, TurnscopeError) else error
            if not self._is_fault_of_traces(cause, on_writer):
                raise
            if len(keys) == 1:
                _log.error("A trace could not be derived", exc_info=cause)
            problem = _described(cause)
            del cause  # Its traceback holds the batch's rows, and the halves need the memory.
        if len(keys) > 1:
            middle = len(keys) // 2
            return all([self._derive(keys[:middle], on_writer), self._derive(keys[middle:], on_writer)])
        on_writer(lambda: self._give_up(keys[0], problem))
        return True

    def _attempt(self, keys: Sequence[int], on_writer: OnWriter) -> bool:
        state, stale, facts, shared = on_writer(lambda: self._read(keys))
        try:
            rows = DerivedRows.of(facts.steps(), state.own_prices, shared.events, shared.steps())
            return not stale or bool(on_writer(lambda: self._store(state, stale, facts, rows)))
        finally:
            for key in stale:
                state.being_derived.pop(key, None)

    def _read(self, keys: Sequence[int]) -> tuple[WriterState, list[int], StoredFacts, SharedEvents]:
        state = self._cached.state
        stale = [key for key in keys if key in state.stale]
        groups = derived_together(self._cached.tables, stale)
        stale += sorted(groups.keys() - stale)
        facts = StoredFacts(self._cached.tables, state.traces.stored(stale), groups, state.steps)
        shared = SharedEvents(self._cached.tables, state.traces, stale)
        state.being_derived.update(dict.fromkeys(stale, False))
        return state, stale, facts, shared

    def _store(self, state: WriterState, keys: Sequence[int], facts: StoredFacts, rows: DerivedRows) -> bool:
        # The writer's state is replaced after any change to the tables other than an addition.
        if state is not self._cached.state:
            return False
        with self._cached.transaction():
            state.derived.replace(facts.traces, rows)
            note_changes(self._cached.tables, keys)
            self._mark_fresh(state, [key for key in keys if not state.being_derived.pop(key)])
        facts.keep_steps(state.steps)
        return True

    def _give_up(self, key: int, problem: str) -> None:
        with self._cached.transaction() as state:
            if state.traces.stored([key]):
                state.derived.give_up(key, f"its turns could not be assembled: {problem}")
            self._mark_fresh(state, [key])

    def _mark_fresh(self, state: WriterState, keys: Sequence[int]) -> None:
        self._cached.tables.execute(f"DELETE FROM derived.stale_traces WHERE trace_key {among(keys)}")
        state.stale.difference_update(keys)
        state.large.difference_update(keys)
        if state.stale <= state.large:
            state.stale_bytes = 0
        state.with_copies.difference_update(keys)

    def _is_fault_of_traces(self, error: BaseException, on_writer: OnWriter) -> bool:
        if isinstance(error, duckdb.OutOfMemoryException):
            # Queries share DuckDB's memory, and one of them may have taken it.
            return not on_writer(lambda: has_readers(self._cached.tables.connection))
        return not isinstance(error, (*STORAGE_ERRORS, TurnscopeError))


def _described(error: BaseException) -> str:
    if isinstance(error, MEMORY_ERRORS):
        return "there was not enough memory"
    return f"{type(error).__name__}: {error}"


def _call(function: Callable[[], Any]) -> Any:
    return function()
