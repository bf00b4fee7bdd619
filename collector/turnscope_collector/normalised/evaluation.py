"""What a span or a log record says about how good a turn was."""

from typing import NamedTuple

from msgspec import Struct

MARK = "mark"
"""The source of a score that a person gave in turnscope."""


class SpanAddress(NamedTuple):
    trace_id: str
    span_id: str


class Score(Struct, kw_only=True, gc=False):
    """Its target is the first of these that is found: the response, the turn, the link, the span that carries it."""

    name: str
    time_ns: int
    value: float | None = None
    label: str | None = None
    passed: bool | None = None
    comment: str | None = None
    error: str | None = None
    """Why the evaluator gave no result."""
    source: str = "telemetry"
    tags: tuple[str, ...] = ()
    expected_output: str | None = None
    evaluator: str | None = None
    """The name of the evaluator that gave it."""
    evaluator_settings: str | None = None
    """Tells two evaluators of one name apart."""

    response_id: str | None = None
    turn_id: str | None = None
    link: SpanAddress | None = None
    conversation_id: str | None = None
    is_about_conversation: bool = False


class Experiment(Struct, kw_only=True, gc=False):
    experiment_id: str | None = None
    name: str | None = None
    dataset: str | None = None
    metadata: str | None = None


class Case(Struct, kw_only=True, gc=False):
    """One run of one case of a data set."""

    name: str
    trial: int = 1
    input: str | None = None
    expected_output: str | None = None
    output: str | None = None
    duration_ms: float | None = None
    """Of the task alone, without its evaluators."""
    replayed_turn_id: str | None = None
    forked_from: str | None = None
    forked_at_turn_id: str | None = None
    outcome: str | None = None
    experiment: Experiment | None = None
    """What the case knows of its experiment, whose own span arrives last or not at all. None if it is in none."""


class Evaluation(Struct, kw_only=True, gc=False):
    scores: tuple[Score, ...] = ()
    evaluator: str | None = None
    """Says that the span is an evaluator's work, so that any run in it is a judge."""
    is_feedback: bool = False
    """The step does nothing but carry scores, which are about its parent."""
    log_id: str | None = None
    """Set if the step stands for a log record."""
    case: Case | None = None
    experiment: Experiment | None = None
