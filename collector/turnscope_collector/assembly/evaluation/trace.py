"""Everything that one trace comes to: its turns, its judges' turns, its scores and its cases."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from turnscope_collector.assembly.evaluation import judges
from turnscope_collector.assembly.evaluation.cases import PlacedCase, place_cases
from turnscope_collector.assembly.evaluation.places import Places
from turnscope_collector.assembly.evaluation.scores import PlacedScore, place_scores
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.normalised.step import Step

_NO_RESULTS = (
    "This judge arrived without its experiment or its scores. pydantic-evals sends those only through Logfire: "
    "pip install logfire, and import pydantic_evals or call logfire.configure(send_to_logfire=False) "
    "before turnscope.configure()."
)


class AssembledTrace(NamedTuple):
    segments: list[Segment]
    turns_by_span: Mapping[str, Segment]
    """For scores that link to a span from another trace. Empty where there is only one turn to choose."""
    scores: Sequence[PlacedScore] = ()
    cases: Mapping[str, PlacedCase] = {}


def assemble_trace(trace_id: str, steps: Mapping[str, Step]) -> AssembledTrace:
    if not any(step.evaluation for step in steps.values()):
        turns = assemble(trace_id, steps)
        return AssembledTrace(turns, _turns_by_span(steps, Places(steps, turns)) if len(turns) > 1 else {})
    judged, evaluators = judges.split(steps)
    turns = assemble(trace_id, judged)
    its_judges = [judge for evaluator in evaluators for judge in judges.judges(trace_id, evaluator)]
    places = Places(steps, turns)
    scores = place_scores(trace_id, steps, turns, its_judges, places)
    cases = place_cases(trace_id, steps, scores, places)
    segments = [*turns, *[judge.segment for judge in its_judges]]
    for segment in segments:
        if (step := places.case_of(segment.span_id)) and (placed := cases.get(step.span_id)):
            segment.experiment_id, segment.case_name = placed.experiment_id, placed.case.name
            if (case := placed.case).replayed_turn_id and not segment.purpose:
                segment.forked_from, segment.forked_at_turn_id = case.forked_from, case.forked_at_turn_id
                # It may end just as the original did, and must not take that turn's continuation or forks.
                segment.offers = []
    for judge in its_judges:
        if judge.evaluator.span_id == judge.segment.span_id and not (turns or scores):
            judge.segment.hints.append(_NO_RESULTS)
    return AssembledTrace(segments, _turns_by_span(judged, places) if len(turns) > 1 else {}, scores, cases)


def _turns_by_span(steps: Mapping[str, Step], places: Places) -> dict[str, Segment]:
    return {span_id: turn for span_id in steps if (turn := places.turn_of(span_id))}
