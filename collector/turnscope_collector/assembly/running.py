"""Steps that were announced and have not ended.

An announced run stands in for its span, so its turn is there, as incomplete, before any step has ended. An announced
call only keeps its place in the tree: no total counts it.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from turnscope_collector.assembly.evaluation.places import Places
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.tree import RUNS
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step


def with_stand_ins(steps: Mapping[str, Step]) -> Mapping[str, Step]:
    """A notice gives way to its span. Of several for one span, the latest counts."""
    if not (notices := [step.announces for step in steps.values() if step.announces]):
        return steps
    notices.sort(key=lambda step: step.end_ns)
    running = {step.span_id: step for step in notices if step.span_id not in steps}
    work = {span_id for span_id, step in running.items() if step.kind is not Kind.OTHER}
    # A plain span is wanted only to join a step to the one above it.
    return {**steps, **{key: _stand_in(step) for key, step in running.items() if work & {key, step.parent_span_id}}}


def running_steps(steps: Mapping[str, Step], segments: Sequence[Segment]) -> Iterator[tuple[Segment, Step]]:
    """`steps` came from `with_stand_ins`. What is still open in a turn that has ended is no longer its work."""
    if not (incomplete := [segment for segment in segments if segment.status == "incomplete"]):
        return
    places = Places(steps, segments)
    for stand_in in steps.values():
        if stand_in.is_running and (step := stand_in.announces) and step.kind is not Kind.OTHER:
            turn = places.turn_of(step.span_id) or (incomplete[0] if len(incomplete) == 1 else None)
            if turn and turn.status == "incomplete":
                yield turn, step


def _stand_in(step: Step) -> Step:
    is_a_turn = step.kind is Kind.LLM and step.parent_span_id is None
    return replace(
        step,
        kind=step.kind if step.kind in RUNS else Kind.WRAPPER if is_a_turn else Kind.OTHER,
        end_ns=step.start_ns,
        usage=NO_USAGE,
        error=None,
        outputs=(),
        evaluation=None,
        problem=None,
        why_no_turn=None,
        is_running=True,
        announces=step,
    )
