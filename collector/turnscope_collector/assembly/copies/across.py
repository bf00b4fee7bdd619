"""Lets a trace take account of the records that other traces have of its steps.

Each trace is first assembled alone, which gives its sightings. The store matches those, and has the traces concerned
assembled again. The best record of each event then learns what the others know, and they no longer count.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from turnscope_collector.assembly.copies.matching import Sighting, sighting
from turnscope_collector.assembly.copies.merging import merged
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.normalised.step import Kind, Step

SpanKey = tuple[str, str]
"""A trace id and a span id."""

_LONGEST_MS = 2**32 - 1


class _Record(NamedTuple):
    step: Step
    turn: Segment


def sightings(trace: int, turn: Segment) -> Iterator[Sighting]:
    if turn.is_imported:
        return
    rank, is_in_a_run = _rank(turn), turn.has_run
    for step in _steps(turn):
        said = sum([each.digest for each in (step.instructions, step.tool_definitions, *step.outputs) if each])
        known = f"{said} {len(step.inputs or ())} {step.usage[:]} {step.result is None} {turn.conversation_id}"
        version = xxh3_64_intdigest(known.encode(), turn.turn_digest) >> 33
        is_lone_tool = step.kind is Kind.TOOL and len(turn.steps) == 1
        yield sighting(step, trace, is_in_a_run or (step.kind is Kind.TOOL and not is_lone_tool), rank, version)


class Copies:
    """The events that several traces recorded."""

    def __init__(self, events: Iterable[Sequence[SpanKey]], turns_of: Callable[[str], Sequence[Segment]]) -> None:
        """Each event lists its records, best first. `turns_of` gives a trace's turns as it was assembled alone."""
        events = list(events)
        records = {
            (trace_id, step.span_id): _Record(step, turn)
            for trace_id in {trace_id for event in events for trace_id, _ in event}
            for turn in turns_of(trace_id)
            for step in _steps(turn)
        }
        self._copies: dict[str, dict[str, list[_Record]]] = {}
        self._kept: dict[str, dict[str, Segment]] = {}
        for event in events:
            # A trace may have grown since its sightings were stored. Its new ones will have this done again.
            if len(found := [key for key in event if key in records]) > 1:
                (trace_id, span_id), *others = found
                self._copies.setdefault(trace_id, {})[span_id] = [records[key] for key in others]
                for other_trace_id, other_span_id in others:
                    self._kept.setdefault(other_trace_id, {})[other_span_id] = records[found[0]].turn

    def concern(self, trace_id: str) -> bool:
        return trace_id in self._copies or trace_id in self._kept

    def applied(self, trace_id: str, steps: Mapping[str, Step]) -> dict[str, Step]:
        changed = dict(steps)
        for span_id, copies in self._copies.get(trace_id, {}).items():
            for copy in copies:
                changed[span_id] = merged(changed[span_id], copy.step, copy.turn.conversation_id)
        for span_id in self._kept.get(trace_id, ()):
            changed[span_id] = replace(changed[span_id], is_counted_elsewhere=True)
        return changed

    def mark_copied_turns(self, trace_id: str, alone: Sequence[Segment], turns: Sequence[Segment]) -> None:
        """A turn whose calls all count elsewhere takes that turn's id. So it is not shown, and is deleted with it."""
        kept, by_span = self._kept.get(trace_id, {}), {turn.span_id: turn for turn in turns}
        for turn in alone:
            steps = _steps(turn)
            calls = [step for step in steps if step.kind is Kind.LLM] or steps
            if calls and all(step.span_id in kept for step in calls) and (copy := by_span.get(turn.span_id)):
                original = kept[calls[0].span_id]
                copy.turn_id, copy.turn_digest, copy.is_copy = original.turn_id, original.turn_digest, True


def _steps(turn: Segment) -> list[Step]:
    return [placed.step for placed in turn.steps if placed.step.kind in (Kind.LLM, Kind.TOOL)]


def _rank(turn: Segment) -> int:
    """All of a turn's steps rank alike, so that of two turns that record the same run, one is kept whole."""
    kinds = [placed.step.kind for placed in turn.steps]
    is_complete = turn.status != "incomplete"
    rank = 0
    for merit in (
        Kind.LLM in kinds,
        turn.has_run and is_complete,
        Kind.TOOL in kinds,
        len(kinds) > 1,
        is_complete,
        bool(turn.messages),
    ):
        rank = rank << 1 | merit
    duration_ms = min(max(turn.end_ns - turn.start_ns, 0) // 10**6, _LONGEST_MS)
    return (rank << 32 | duration_ms) << 24 | turn.turn_digest >> 40
