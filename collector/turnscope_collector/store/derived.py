"""Replaces the derived rows of whole traces."""

import time
from collections.abc import Collection, Sequence

from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.neutral.message import Message
from turnscope_collector.store import segment_rows
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.recall import read_missing_steps
from turnscope_collector.store.relink import Linked, relink, stored_segments
from turnscope_collector.store.rows import BodyRow, MessageRow, ProblemRow, SegmentRow, StepRow
from turnscope_collector.store.shared import SharedTable
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace

DERIVATION = "1"
"""Raise this when the same facts would give other derived rows: a database is then derived again as it opens."""


class Derived:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._bodies: SharedTable[Message] = SharedTable(tables, BodyRow.table, "body_key", segment_rows.body_row)
        # From the clock, so that keys keep rising even after the newest rows were deleted.
        self._last_key = max(tables.last_key(SegmentRow.table, "segment_key"), time.time_ns() // 1000)

    def replace(self, traces: Sequence[Trace]) -> None:
        if not traces:
            return
        read_missing_steps(self._tables, traces)
        removed = self._remove([trace.key for trace in traces if trace.derived_spans])
        assembled = [(trace, segment) for trace in traces for segment in assemble(trace.trace_id, trace.steps)]
        self._insert(assembled, removed)
        self._tables.insert(
            [
                ProblemRow(trace.key, step.span_id, step.problem)
                for trace in traces
                for step in trace.steps.values()
                if step.problem
            ]
        )
        for trace in traces:
            trace.derived_spans = len(trace.span_ids)

    def give_up(self, trace_key: int, problem: str) -> None:
        """Leave a trace with no turns, and say why."""
        self.remove([trace_key])
        self._tables.insert([ProblemRow(trace_key, None, problem)])

    def remove(self, trace_keys: Collection[int]) -> None:
        """Take away these traces' turns, and link again whatever continued them."""
        note_changes(self._tables, trace_keys)
        relink(self._tables, [], self._remove(trace_keys))

    def _remove(self, trace_keys: Collection[int]) -> list[Linked]:
        if not trace_keys:
            return []
        condition = f"trace_key {among(trace_keys)}"
        removed = stored_segments(self._tables, condition)
        for kind in (SegmentRow, MessageRow, StepRow, ProblemRow) if removed else (ProblemRow,):
            self._tables.execute(f"DELETE FROM {kind.table} WHERE {condition}")
        return removed

    def _insert(self, assembled: Sequence[tuple[Trace, Segment]], removed: Sequence[Linked]) -> None:
        keys = self._bodies.keys({body.digest: body for _, each in assembled for body in segment_rows.bodies(each)})
        segments: list[SegmentRow] = []
        messages: list[MessageRow] = []
        steps: list[StepRow] = []
        for trace, segment in assembled:
            self._last_key += 1
            segments.append(row := segment_rows.segment_row(trace, self._last_key, segment))
            messages += segment_rows.message_rows(row, segment, keys)
            steps += segment_rows.step_rows(row, segment, keys)
        relink(self._tables, segments, removed)
        self._tables.insert(segments)
        self._tables.insert(messages)
        self._tables.insert(steps)
