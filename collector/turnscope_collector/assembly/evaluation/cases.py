"""Sums up each run of a case of an experiment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from turnscope_collector.assembly.evaluation.places import Places
from turnscope_collector.assembly.evaluation.scores import PlacedScore
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.normalised.evaluation import Case, Experiment
from turnscope_collector.normalised.step import Step


class PlacedCase(Struct, gc=False):
    case: Case
    step: Step
    experiment_id: str
    experiment: Experiment
    turns: list[Segment]
    passed: bool | None


def place_cases(
    trace_id: str, steps: Mapping[str, Step], scores: Sequence[PlacedScore], places: Places
) -> dict[str, PlacedCase]:
    """By the id of the case's span. A case that is in no experiment is left out."""
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for each in scores:
        if each.case and each.score.passed is not None and each.score.source == "telemetry":
            verdicts[each.case.span_id].append(each.score.passed)
    cases = {}
    for step in sorted(filter(lambda step: step.evaluation, steps.values()), key=in_time):
        if step.evaluation and (case := step.evaluation.case) and case.experiment:
            parent = steps.get(step.parent_span_id or "")
            experiment = (parent and parent.evaluation and parent.evaluation.experiment) or case.experiment
            # Known before the experiment's own span arrives, which is last.
            derived_id = xxh3_64_hexdigest(f"{trace_id}/{step.parent_span_id}".encode())
            experiment_id = case.experiment.experiment_id or experiment.experiment_id or derived_id
            checks = verdicts[step.span_id]
            passed = False if step.error else all(checks) if checks else None
            cases[step.span_id] = PlacedCase(case, step, experiment_id, experiment, places.turns_in(step), passed)
    return cases
