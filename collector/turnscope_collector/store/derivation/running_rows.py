"""Lays the steps that are still running out as rows."""

from collections.abc import Iterator, Mapping, Sequence

from turnscope_collector import jsontext
from turnscope_collector.assembly.running import running_steps
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.tree import RUNS
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.rows import RunningRow, trace_digest

_PREVIEW_CHARACTERS = 1000


def running_rows(trace_id: str, steps: Mapping[str, Step], segments: Sequence[Segment]) -> Iterator[RunningRow]:
    for turn, step in running_steps(steps, segments):
        yield RunningRow(
            trace_key=trace_digest(trace_id),
            turn_digest=turn.turn_digest,
            turn_span_id=turn.span_id,
            span_id=step.span_id,
            parent_span_id=step.parent_span_id,
            kind="agent" if step.kind in RUNS else step.kind.value,
            name=step.agent_name if step.kind in RUNS else step.tool_name or step.model,
            tool_call_id=step.tool_call_id,
            arguments_preview=None
            if step.arguments is None
            else jsontext.as_text(step.arguments)[:_PREVIEW_CHARACTERS],
            started_at=step.start_ns // 1000,
            heard_at=step.end_ns // 1000,
        )
