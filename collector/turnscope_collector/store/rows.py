"""One struct for each table. The migrations in `turnscope_schemas` say what the columns mean.

Rows are made without the database, so a key column holds the digest of the thing it refers to. The writer swaps
digests for keys.
"""

from typing import Annotated, ClassVar

import pyarrow as pa
from msgspec import Struct
from xxhash import xxh3_64_intdigest

Digest = Annotated[int, pa.uint64()]
Nanoseconds = Annotated[int, pa.uint64()]
Microseconds = Annotated[int, pa.timestamp("us", "UTC")]


def trace_digest(trace_id: str) -> int:
    return xxh3_64_intdigest(trace_id.encode())


class Row(Struct, gc=False):
    """Text may be given as UTF-8 bytes."""

    table: ClassVar[str]


class TraceRow(Row):
    table = "facts.traces"
    trace_key: int
    digest: Digest
    trace_id: str


class ContentRow(Row):
    table = "facts.contents"
    digest: Digest
    fragment: bytes


class SpanRow(Row):
    table = "facts.spans"
    trace_key: Digest
    span_id: str
    parent_span_id: str | None
    name: str
    kind: int
    start_ns: Nanoseconds
    end_ns: Nanoseconds
    status_code: int
    status_message: str
    resource: str
    scope: str
    details: bytes | None
    attributes: bytes
    events: bytes | None
    content_keys: list[Digest]


class LogRow(Row):
    table = "facts.logs"
    trace_key: Digest
    digest: Digest
    span_id: str | None
    time_ns: Nanoseconds
    observed_ns: Nanoseconds
    ordinal: int
    event_name: str
    severity_number: int
    severity_text: str
    resource: str
    scope: str
    details: bytes | None
    attributes: bytes
    body: bytes | None
    content_keys: list[Digest]


class StaleRow(Row):
    table = "derived.stale_traces"
    trace_key: int


class ProblemRow(Row):
    table = "derived.problems"
    trace_key: Digest
    span_id: str | None
    problem: str


class BodyRow(Row):
    table = "derived.bodies"
    digest: Digest
    role: str
    text: str | None
    reasoning: str | None
    tool_requests: str | None
    parts: bytes | None


class MessageRow(Row):
    table = "derived.messages"
    trace_key: Digest
    segment_key: Digest
    position: int
    depth: int
    agent_name: str | None
    run_span_id: str | None
    span_id: str
    body_key: Digest


class _Billed(Row):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None


class StepRow(_Billed, kw_only=True):
    table = "derived.steps"
    trace_key: Digest
    segment_key: Digest
    kind: str
    step_index: int
    message_position: int
    depth: int
    agent_name: str | None
    run_span_id: str | None
    cause_span_id: str | None
    span_id: str
    parent_span_id: str | None
    started_at: Microseconds
    ended_at: Microseconds
    error: str | None
    agent_id: str | None = None
    agent_version: str | None = None
    provider: str | None = None
    model: str | None = None
    response_id: str | None = None
    finish_reason: str | None = None
    time_to_first_chunk_ms: float | None = None
    instructions_key: Digest | None = None
    definitions_key: Digest | None = None
    context_keys: list[Digest] | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: bytes | None = None
    result: str | None = None
    result_key: Digest | None = None
    result_start: int | None = None
    result_length: int | None = None
    outcome: str | None = None


class SegmentRow(_Billed, kw_only=True):
    table = "derived.segments"
    trace_key: Digest
    segment_key: Digest
    turn_digest: Digest
    turn_id: str
    trace_id: str
    span_id: str
    started_at: Microseconds
    ended_at: Microseconds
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
    offers: list[Digest]
    seeks: list[Digest]


class LinkRow(Row):
    """The rest of a segment's row."""

    table = "derived.segments"
    conversation_id: str
    forked_from: str | None
    forked_at_turn_id: str | None
    claim: Digest | None
    superseded: bool
    leads: bool
    messages_before: int
    steps_before: int
