"""One struct for each table. The migrations in `turnscope_schemas` say what the columns mean."""

from typing import ClassVar

from msgspec import Struct


class Row(Struct, gc=False):
    """Text may be given as UTF-8 bytes, and a time as microseconds."""

    table: ClassVar[str]


class TraceRow(Row):
    table = "facts.traces"
    trace_key: int
    digest: int
    trace_id: str


class ContentRow(Row):
    table = "facts.contents"
    content_key: int
    digest: int
    fragment: bytes


class SpanRow(Row):
    table = "facts.spans"
    trace_key: int
    span_id: str
    parent_span_id: str | None
    name: str
    kind: int
    start_ns: int
    end_ns: int
    status_code: int
    status_message: str
    resource: str
    scope: str
    details: bytes | None
    attributes: bytes
    events: bytes | None
    content_keys: list[int]


class LogRow(Row):
    table = "facts.logs"
    trace_key: int
    digest: int
    span_id: str | None
    time_ns: int
    observed_ns: int
    ordinal: int
    event_name: str
    severity_number: int
    severity_text: str
    resource: str
    scope: str
    details: bytes | None
    attributes: bytes
    body: bytes | None
    content_keys: list[int]


class StaleRow(Row):
    table = "derived.stale_traces"
    trace_key: int


class ProblemRow(Row):
    table = "derived.problems"
    trace_key: int
    span_id: str | None
    problem: str


class BodyRow(Row):
    table = "derived.bodies"
    body_key: int
    digest: int
    role: str
    text: str | None
    reasoning: str | None
    parts: bytes | None


class MessageRow(Row):
    table = "derived.messages"
    trace_key: int
    segment_key: int
    position: int
    depth: int
    agent_name: str | None
    run_span_id: str | None
    span_id: str
    body_key: int


class _Billed(Row):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None


class StepRow(_Billed, kw_only=True):
    table = "derived.steps"
    trace_key: int
    segment_key: int
    kind: str
    step_index: int
    message_position: int
    depth: int
    agent_name: str | None
    run_span_id: str | None
    cause_span_id: str | None
    span_id: str
    parent_span_id: str | None
    started_at: int
    ended_at: int
    error: str | None
    agent_id: str | None = None
    agent_version: str | None = None
    provider: str | None = None
    model: str | None = None
    response_id: str | None = None
    finish_reason: str | None = None
    time_to_first_chunk_ms: float | None = None
    instructions_key: int | None = None
    definitions_key: int | None = None
    context_keys: list[int] | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: bytes | None = None
    result: str | None = None
    outcome: str | None = None


class SegmentRow(_Billed, kw_only=True):
    table = "derived.segments"
    trace_key: int
    segment_key: int
    turn_digest: int
    turn_id: str
    trace_id: str
    span_id: str
    started_at: int
    ended_at: int
    status: str
    error: str | None
    conversation_name: str | None
    agent_name: str | None
    model: str | None
    service_name: str | None
    producer: str | None
    hints: bytes | None
    user_text: str | None
    assistant_text: str | None
    attributes: bytes
    llm_call_count: int
    tool_call_count: int
    error_count: int
    stated_conversation_id: str | None
    imported: bool
    message_count: int
    step_count: int
    history_length: int
    offers: list[int]
    seeks: list[int]
    conversation_id: str = ""
    forked_from: str | None = None
    forked_at_turn_id: str | None = None
    claim: int | None = None
    superseded: bool = False
    leads: bool = True
    messages_before: int = 0
    steps_before: int = 0
