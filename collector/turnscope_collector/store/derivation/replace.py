"""Replaces the derived rows of whole traces."""

import time
from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa

from turnscope_collector.assembly.copies.matching import Sighting
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation.conversation_findings import ConversationFindings
from turnscope_collector.store.derivation.copies import add_sightings, remove_sightings
from turnscope_collector.store.derivation.relink import LinkedSegment, relink, stored_segments
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.keys.dictionary import Dictionary
from turnscope_collector.store.keys.swapping import Keys, distinct_digests
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.rows import (
    OWNED_ROWS,
    TRACE_ROWS,
    BodyRow,
    FindingRow,
    MessageRow,
    ProblemRow,
    SegmentRow,
    SightingRow,
    StepRow,
)
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace

_BODY_COLUMNS = ("context_keys", "instructions_key", "definitions_key", "result_key")


class DerivedTables:
    def __init__(self, tables: Tables, findings: ConversationFindings, with_new_copies: set[int]) -> None:
        """Adds to `with_new_copies` each trace that must be derived again, because of another trace's change."""
        self._with_new_copies = with_new_copies
        self._tables = tables
        self._findings = findings
        self._bodies = Dictionary(tables, BodyRow.table, "body_key")
        # Most databases have no scores, cases or problems, and a statement costs the same however few its rows.
        counts = ", ".join(f"(SELECT count(*) FROM {kind.table})" for kind in TRACE_ROWS)
        [found] = tables.select(f"SELECT {counts}")
        self._empty = {kind for kind, count in zip(TRACE_ROWS, found, strict=True) if not count} - {FindingRow}
        # From the clock, so that keys keep rising even after the newest rows were deleted.
        self._last_key = max(tables.last_key(SegmentRow.table, "segment_key"), time.time_ns() // 1000)

    def add(self, traces: Iterable[Trace], rows: DerivedRows) -> None:
        """For traces that have no derived rows yet."""
        self._insert(rows, traces, removed=(), sighted=set())

    def replace(self, traces: Sequence[Trace], rows: DerivedRows) -> None:
        self._insert(rows, traces, *self._remove([trace.key for trace in traces]))

    def give_up(self, trace_key: int, problem: str) -> None:
        """Leave a trace with no turns, and say why."""
        self.remove([trace_key])
        self._empty.discard(ProblemRow)
        self._tables.insert(ProblemRow.table, as_table(ProblemRow, [ProblemRow(trace_key, None, problem)]))

    def remove(self, trace_keys: Collection[int]) -> None:
        """Take away these traces' turns, and link again whatever continued them."""
        note_changes(self._tables, trace_keys)
        removed, sighted = self._remove(trace_keys)
        relink(self._tables, as_table(SegmentRow, []), removed, self._findings)
        self._with_new_copies |= add_sightings(self._tables, as_table(SightingRow, []), sighted).difference(trace_keys)

    def _remove(self, trace_keys: Collection[int]) -> tuple[list[LinkedSegment], set[Sighting]]:
        if not trace_keys:
            return [], set()
        condition = f"trace_key {among(trace_keys)}"
        removed = stored_segments(self._tables, condition)
        for kind in OWNED_ROWS if removed else TRACE_ROWS:
            if kind not in self._empty:
                self._tables.execute(f"DELETE FROM {kind.table} WHERE {condition}")
        return removed, remove_sightings(self._tables, condition) if removed else set()

    def _insert(
        self,
        derived_rows: DerivedRows,
        owners: Iterable[Trace],
        removed: Sequence[LinkedSegment],
        sighted: set[Sighting],
    ) -> None:
        rows = derived_rows.tables
        traces = Keys({trace.digest: trace.key for trace in owners})
        digests = rows[SegmentRow]["segment_key"].to_pylist()
        segments = Keys({digest: key for key, digest in enumerate(digests, self._last_key + 1)})
        self._last_key += len(digests)
        wanted = distinct_digests(rows[MessageRow]["body_key"], *[rows[StepRow][name] for name in _BODY_COLUMNS])
        bodies = self._bodies.keys(wanted, rows[BodyRow])

        def keyed(table: pa.Table) -> pa.Table:
            return segments.swapped(traces.swapped(table, "trace_key"), "segment_key")

        self._tables.insert(SegmentRow.table, relink(self._tables, keyed(rows[SegmentRow]), removed, self._findings))
        self._tables.insert(MessageRow.table, bodies.swapped(keyed(rows[MessageRow]), "body_key"))
        self._tables.insert(StepRow.table, bodies.swapped(keyed(rows[StepRow]), *_BODY_COLUMNS))
        self._with_new_copies |= add_sightings(self._tables, traces.swapped(rows[SightingRow], "trace_key"), sighted)
        for kind in [kind for kind in TRACE_ROWS if rows[kind].num_rows]:
            self._empty.discard(kind)
            self._tables.insert(kind.table, traces.swapped(rows[kind], "trace_key"))
