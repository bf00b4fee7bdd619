"""The derived rows of some traces, made without the database."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.assembly.turns import assemble
from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation import segment_rows
from turnscope_collector.store.rows import BodyRow, MessageRow, ProblemRow, SegmentRow, StepRow, trace_digest


class Draft(NamedTuple):
    segments: pa.Table
    messages: pa.Table
    steps: pa.Table
    problems: pa.Table
    bodies: pa.Table

    @classmethod
    def of(cls, traces: Mapping[str, Mapping[str, Step]]) -> "Draft":
        """`traces` holds each trace's steps, by trace id and span id."""
        segments: list[SegmentRow] = []
        messages: list[MessageRow] = []
        steps: list[StepRow] = []
        problems: list[ProblemRow] = []
        bodies: dict[Message, None] = {}
        for trace_id, read in traces.items():
            problems += [
                ProblemRow(trace_digest(trace_id), step.span_id, step.problem) for step in read.values() if step.problem
            ]
            for segment in assemble(trace_id, read):
                segments.append(row := segment_rows.segment_row(trace_id, segment))
                messages += segment_rows.message_rows(row, segment)
                steps += segment_rows.step_rows(row, segment)
                bodies.update(dict.fromkeys(segment_rows.bodies(segment)))
        return cls(
            as_table(SegmentRow, segments),
            as_table(MessageRow, messages),
            as_table(StepRow, steps),
            as_table(ProblemRow, problems),
            as_table(BodyRow, list(map(segment_rows.body_row, bodies))),
        )
