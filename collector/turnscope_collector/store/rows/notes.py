"""What is noted beside the turns: findings, steps still running, and traces that gave no turn."""

from turnscope_collector.store.rows.types import Count, Digest, Instant, Key, Row, Text


class FindingRow(Row, kw_only=True):
    """One report. The view joins a conversation's reports on one `subject` into a finding."""

    table = "derived.findings"
    trace_key: Key
    turn_digest: Digest
    turn_span_id: str
    rank: Count
    """Orders a turn's reports on one subject."""
    compares_turns: bool
    """It is made after linking, and again whenever an earlier turn changes."""
    is_lasting: bool
    """Otherwise no other report has its `subject`."""
    subject: Digest
    span_id: str
    kind: str
    cause: str | None
    summary: str
    message: str | None
    tokens: int | None
    cost_usd: float | None


class RunningRow(Row, kw_only=True):
    table = "derived.running_steps"
    trace_key: Key
    turn_digest: Digest
    turn_span_id: str
    span_id: str
    parent_span_id: str | None
    kind: str
    name: str | None
    tool_call_id: str | None
    arguments_preview: str | None
    started_at: Instant
    heard_at: Instant


class ProblemRow(Row):
    table = "derived.problems"
    trace_key: Key
    span_id: str | None
    problem: Text


class UnreadRow(Row):
    table = "derived.unread_traces"
    trace_key: Key
    span_id: str
    service_name: str | None
    scope_name: str | None
    hint: str
    repeats_logs_of: str | None
