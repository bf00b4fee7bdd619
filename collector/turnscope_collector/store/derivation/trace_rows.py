"""The derived rows of some traces, made without the database."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.assembly.evaluation.trace import assemble_trace
from turnscope_collector.assembly.hints import unread_span
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.content.keys import of_traces
from turnscope_collector.store.derivation import segment_rows
from turnscope_collector.store.derivation.evaluation_rows import evaluation_rows
from turnscope_collector.store.derivation.finding_rows import finding_rows
from turnscope_collector.store.rows import (
    OWNED_ROWS,
    BodyRow,
    FindingRow,
    MessageRow,
    ProblemRow,
    Row,
    SegmentRow,
    StepRow,
    UnreadRow,
    trace_digest,
)


class DerivedRows(NamedTuple):
    tables: dict[type[Row], pa.Table]

    @classmethod
    def of(cls, traces: Mapping[str, Mapping[str, Step]], own_prices: OwnPrices = ()) -> "DerivedRows":
        """`traces` holds each trace's steps, by trace id and span id."""
        rows: dict[type[Row], list[Row]] = {kind: [] for kind in OWNED_ROWS}
        bodies: dict[Message, None] = {}
        for trace_id, read in traces.items():
            for step in read.values() if own_prices else ():
                step.own_prices = own_prices
            rows[ProblemRow] += [
                ProblemRow(trace_digest(trace_id), step.span_id, step.problem) for step in read.values() if step.problem
            ]
            trace = assemble_trace(trace_id, read)
            for each in evaluation_rows(trace_id, trace):
                rows[type(each)].append(each)
            if not trace.segments and (unread := unread_span(read.values())):
                sender = unread.service_name, unread.instrumentor or None
                rows[UnreadRow].append(
                    UnreadRow(trace_digest(trace_id), unread.span_id, *sender, unread.why_no_turn or "")
                )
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
