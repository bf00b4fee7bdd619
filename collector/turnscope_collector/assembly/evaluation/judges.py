"""Cuts evaluators out of a trace. What runs in one is billed, but is no part of the turn that it judges."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from turnscope_collector.assembly.forest import plant
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.normalised.step import Kind, Step

EVALUATION = "evaluation"


class Judge(NamedTuple):
    evaluator: Step
    segment: Segment


def split(steps: Mapping[str, Step]) -> tuple[dict[str, Step], list[list[Step]]]:
    """The steps that are judged, and the steps of each evaluator, its own first. Feedback is in neither."""
    feedback = {key: step for key, step in steps.items() if step.evaluation and step.evaluation.is_feedback}
    scored = {step.parent_span_id for step in feedback.values()}
    judged = {key: step for key, step in steps.items() if key not in feedback}
    forest = plant(judged)
    evaluators: list[list[Step]] = []
    pending: list[tuple[Step, list[Step] | None]] = [(top, None) for top in (*forest.roots, *forest.orphans)]
    while pending:
        step, inside = pending.pop()
        if inside is None and (evaluator_name(step) or (step.parent_span_id in scored and _is_late(step, steps))):
            evaluators.append(inside := [])
        if inside is not None:
            inside.append(judged.pop(step.span_id))
        pending += [(child, inside) for child in forest.children.get(step.span_id, ())]
    return judged, evaluators


def evaluator_name(step: Step) -> str | None:
    return step.evaluation.evaluator if step.evaluation else None


def judges(trace_id: str, steps: list[Step]) -> list[Judge]:
    """The turns in one evaluator. Each is a conversation of its own, whatever ids it inherited from the judged."""
    evaluator = steps[0]
    own = {step.span_id: _without_inherited_ids(step) for step in steps}
    if (parent := evaluator.parent_span_id) and parent not in own:
        # In place of its real parent, so that it does not wait for one.
        own[parent] = Step(kind=Kind.OTHER, span_id=parent, parent_span_id=None, start_ns=0, end_ns=0)
    segments = assemble(trace_id, own)
    for segment in segments:
        segment.purpose, segment.conversation_id, segment.conversation_name = EVALUATION, None, None
        segment.offers, segment.seeks, segment.hints = [], [], []
    return [Judge(evaluator, segment) for segment in segments]


def _is_late(step: Step, steps: Mapping[str, Step]) -> bool:
    """An online evaluator with no span of its own shows only as a run that starts after its parent run has ended."""
    parent = steps.get(step.parent_span_id or "")
    is_run = step.kind in (Kind.AGENT, Kind.LLM)
    return (
        is_run and parent is not None and parent.kind is Kind.AGENT and parent.start_ns < parent.end_ns < step.start_ns
    )


def _without_inherited_ids(step: Step) -> Step:
    return replace(step, outer_conversation_id=None, call_id=step.call_id if step.kind is Kind.AGENT else None)
