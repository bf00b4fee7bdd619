"""Gives each score of a trace its turn and its judge. The `scores` view finds targets in other traces."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from turnscope_collector.assembly.evaluation.judges import Judge, evaluator_name
from turnscope_collector.assembly.evaluation.places import Places
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.normalised.evaluation import MARK, Score
from turnscope_collector.normalised.step import Step


class PlacedScore(Struct, gc=False):
    score: Score
    """Its `response_id`, `turn_id` and `link` are left only where this trace does not hold them."""
    carrier: Step
    span_id: str | None
    """The span that it is aimed at."""
    turn: Segment | None
    case: Step | None
    judge: Segment | None = None


def place_scores(
    trace_id: str, steps: Mapping[str, Step], turns: Sequence[Segment], judges: Sequence[Judge], places: Places
) -> list[PlacedScore]:
    by_id = {turn.turn_id: turn for turn in (*turns, *[judge.segment for judge in judges])}
    calls = {each.step.response_id: each.step for turn in turns for each in turn.steps if each.step.response_id}
    placed = []
    for carrier in sorted(filter(lambda step: step.evaluation, steps.values()), key=in_time):
        is_feedback = carrier.evaluation and carrier.evaluation.is_feedback
        for score in _scores_on(carrier, places):
            span_id = carrier.parent_span_id if is_feedback else carrier.span_id
            if score.response_id in calls:
                span_id = calls[score.response_id].span_id
                score = replace(score, response_id=None, turn_id=None, link=None)
            elif score.link and score.link.trace_id == trace_id:
                span_id, score = score.link.span_id, replace(score, link=None)
            turn = None if score.link else places.turn_of(span_id)
            if score.turn_id in by_id:
                turn, score = by_id[score.turn_id], replace(score, turn_id=None, link=None)
            placed.append(PlacedScore(score, carrier, span_id, turn, places.case_of(span_id)))
    _find_judges(placed, judges)
    return [each for each in placed if each.score.source != MARK] + list(_current_marks(placed, steps))


def _current_marks(in_time_order: Sequence[PlacedScore], steps: Mapping[str, Step]) -> Iterator[PlacedScore]:
    """A mark replaces the earlier ones at its span or on its turn. One with nothing in it only clears them."""
    taken: set[tuple[bool, str | int | None]] = set()
    for each in reversed(in_time_order):
        if (mark := each.score).source == MARK:
            # A turn that has moved to another trace is not the one that happens to be left in this.
            turn = each.turn if each.turn and (each.span_id in steps or each.span_id == each.turn.span_id) else None
            targets = (each.span_id, turn.turn_digest if turn else mark.turn_id)
            keys = {(mark.is_about_conversation, target) for target in targets if target}
            if taken.isdisjoint(keys) and (mark.label or mark.comment or mark.tags or mark.expected_output):
                yield each
            taken |= keys


def _scores_on(step: Step, places: Places) -> Iterator[Score]:
    scores = step.evaluation.scores if step.evaluation else ()
    yield from scores
    # An evaluator that raises in a case leaves only its failed span.
    case = places.case_of(step.span_id) if step.error and not scores else None
    if case and case.span_id == step.parent_span_id and (name := evaluator_name(step)):
        yield Score(name=name, time_ns=step.end_ns, error=step.error, evaluator=name)


def _find_judges(scores: Sequence[PlacedScore], judges: Sequence[Judge]) -> None:
    """No producer says which run gave a score, so that is worked out from where the run is, its name and its words."""
    beneath = {judge.evaluator.span_id: judge.segment for judge in judges}
    beside: dict[str | None, list[Judge]] = defaultdict(list)
    for judge in sorted(judges, key=lambda judge: in_time(judge.evaluator)):
        beside[judge.evaluator.parent_span_id].append(judge)
    # One run can give several scores, of which only one may quote it.
    results: dict[tuple[str | None, ...], list[PlacedScore]] = defaultdict(list)
    for each in scores:
        each.judge = beneath.get(each.carrier.span_id)
        if each.judge is None and each.score.evaluator and each.span_id in beside:
            results[each.span_id, each.score.evaluator, each.score.evaluator_settings].append(each)
    for (span_id, name, _), together in results.items():
        named = [judge for judge in beside[span_id] if evaluator_name(judge.evaluator) == name]
        unnamed = [judge for judge in beside[span_id] if evaluator_name(judge.evaluator) is None]
        comments = [each.score.comment for each in together if each.score.comment]
        found = named if len(named) == 1 else [each for each in named + unnamed if _quotes(each.segment, comments)]
        for each in together if found else ():
            each.judge = found[0].segment


def _quotes(judge: Segment, comments: Sequence[str]) -> bool:
    """A structured answer is JSON, so only the letters and digits are compared."""
    answer = _letters((judge.assistant_text or "").replace("\\n", ""))
    return any(letters in answer for letters in map(_letters, comments) if letters)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
