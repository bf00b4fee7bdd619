"""The derived rows of some traces, made without the database."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import astuple

from turnscope_collector.assembly.copies.across import Copies, SpanKey, sightings
from turnscope_collector.assembly.evaluation.trace import assemble_trace
from turnscope_collector.assembly.hints import unread_span
from turnscope_collector.assembly.running import with_stand_ins
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation import segment_rows
from turnscope_collector.store.derivation.evaluation_rows import evaluation_rows
from turnscope_collector.store.derivation.finding_rows import finding_rows
from turnscope_collector.store.derivation.running_rows import running_rows
from turnscope_collector.store.keys.swapping import of_traces
from turnscope_collector.store.rows import (
    OWNED_ROWS,
    BodyRow,
    FindingRow,
    MessageRow,
    ProblemRow,
    Row,
    RunningRow,
    SegmentRow,
    SightingRow,
    StepRow,
    UnreadRow,
    trace_digest,
)

Traces = Mapping[str, Mapping[str, Step]]
"""Each trace's steps, by trace id and span id."""


class DerivedRows(NamedTuple):
    tables: dict[type[Row], pa.Table]

    @classmethod
    def of(
        cls,
        traces: Traces,
        own_prices: OwnPrices = (),
        events: Sequence[Sequence[SpanKey]] = (),
        others: Traces | None = None,
    ) -> "DerivedRows":
        """`events` lists the spans of each event that several traces recorded, and `others` has the rest of those."""
        rows: dict[type[Row], list[Row]] = {kind: [] for kind in OWNED_ROWS}
        rows[SightingRow] = []
        bodies: dict[Message, None] = {}
        steps = {trace_id: with_stand_ins(read) for trace_id, read in {**(others or {}), **traces}.items()}
        for read in steps.values() if own_prices else ():
            for step in read.values():
                step.own_prices = own_prices
        copies = Copies(events, lambda trace_id: assemble_trace(trace_id, steps[trace_id]).segments)
        for trace_id in traces:
            read = steps[trace_id]
            rows[ProblemRow] += [
                ProblemRow(trace_digest(trace_id), step.span_id, step.problem) for step in read.values() if step.problem
            ]
            trace = alone = assemble_trace(trace_id, read)
            seen = [each for turn in alone.segments for each in sightings(trace_digest(trace_id), turn)]
            rows[SightingRow] += [SightingRow(*astuple(each)) for each in seen]
            if copies.concern(trace_id):
                trace = assemble_trace(trace_id, copies.applied(trace_id, read))
                copies.mark_copied_turns(trace_id, alone.segments, trace.segments)
            for each in evaluation_rows(trace_id, trace):
                rows[type(each)].append(each)
            if not trace.segments and (unread := unread_span(read.values())):
                sender = unread.service_name, unread.instrumentor or None
                why = unread.why_no_turn or "", unread.repeats_logs_of
                rows[UnreadRow].append(UnreadRow(trace_digest(trace_id), unread.span_id, *sender, *why))
            rows[RunningRow] += running_rows(trace_id, read, trace.segments)
            for segment in trace.segments:
                rows[SegmentRow].append(row := segment_rows.segment_row(trace_id, segment))
                rows[MessageRow] += segment_rows.message_rows(row, segment)
                rows[StepRow] += segment_rows.step_rows(row, segment)
                rows[FindingRow] += finding_rows(row, segment)
                bodies.update(dict.fromkeys(segment_rows.bodies(segment)))
        rows[BodyRow] = list(map(segment_rows.body_row, bodies))
        return cls({kind: as_table(kind, its_rows) for kind, its_rows in rows.items()})

    @classmethod
    def joined(cls, parts: Sequence["DerivedRows"]) -> "DerivedRows":
        return cls({kind: pa.concat_tables([part.tables[kind] for part in parts]) for kind in parts[0].tables})

    def only(self, trace_digests: Collection[int]) -> "DerivedRows":
        """Without the other traces' rows. Bodies belong to no one trace, so they all stay."""
        owned = {kind: of_traces(table, trace_digests) for kind, table in self.tables.items() if kind is not BodyRow}
        return self._replace(tables=self.tables | owned)
