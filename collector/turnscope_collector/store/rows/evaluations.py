"""Scores, and the cases of experiments."""

from turnscope_collector.store.rows.types import Digest, Instant, Key, Row, Text


class ScoreRow(Row, kw_only=True):
    table = "derived.scores"
    trace_key: Key
    name: str
    value: float | None
    label: str | None
    passed: bool | None
    comment: Text | None
    error: Text | None
    source: str
    tags: list[str]
    expected_output: Text | None
    scored_at: Instant
    experiment_id: str | None
    case_name: str | None
    trial: int | None
    judge_turn_id: str | None
    carrier_trace_id: str
    carrier_span_id: str | None
    log_id: str | None
    is_about_conversation: bool
    target_trace_id: str | None
    span_id: str | None
    turn_digest: Digest | None
    is_settled: bool
    """`turn_digest` is its turn for certain. Otherwise the view first tries the columns below."""
    is_linked: bool
    response_id: str | None
    stated_turn_id: str | None
    stated_conversation_id: str | None


class SpanTurnRow(Row):
    """The turn of each span, for scores that link to one. A trace with a single turn has no rows."""

    table = "derived.span_turns"
    trace_key: Key
    span_id: str
    turn_digest: Digest


class CaseRow(Row, kw_only=True):
    """One run of a case. An experiment can span many traces, so each of its cases describes it."""

    table = "derived.cases"
    trace_key: Key
    span_id: str
    experiment_id: str
    experiment_name: str
    dataset: str | None
    metadata: Text | None
    case_name: str
    trial: int
    input: Text | None
    expected_output: Text | None
    output: Text | None
    error: Text | None
    turn_ids: list[str]
    passed: bool | None
    started_at: Instant
    duration_ms: float | None
    replayed_turn_id: str | None
    outcome: str | None
