"""Turns, with their messages and steps, and what linking reads and decides."""

from turnscope_collector.store.rows.types import (
    Count,
    Digest,
    Digests,
    Instant,
    Json,
    Key,
    RareText,
    RepetitiveList,
    Row,
    Text,
)


class BodyRow(Row):
    """Each distinct normalised message."""

    table = "derived.bodies"
    key_column = "body_key"
    digest: Digest
    role: str
    text: Text | None
    reasoning: Text | None
    tool_requests: Text | None
    parts: Json | None
    """NULL when `text` is all there is. In it, `[start,length,is_string]` between two chr(1) quotes `text`."""
    parts_bytes: int
    parts_preview: bytes | None
    """NULL unless the message is large."""


class MessageRow(Row):
    table = "derived.messages"
    trace_key: Key
    segment_key: Key
    position: Count
    depth: Count
    agent_name: str | None
    run_span_id: str | None
    span_id: str
    body_key: Key


class _Billed(Row):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None


class StepRow(_Billed, kw_only=True):
    """An agent run, LLM call, tool call, embedding or retrieval. Columns that its kind does not have are NULL."""

    table = "derived.steps"
    trace_key: Key
    segment_key: Key
    kind: str
    step_index: Count
    message_position: Count
    depth: Count
    agent_name: str | None
    run_span_id: str | None
    cause_span_id: str | None
    span_id: str
    parent_span_id: str | None
    started_at: Instant
    ended_at: Instant
    error: RareText | None
    agent_id: str | None = None
    agent_version: str | None = None
    provider: str | None = None
    model: str | None = None
    response_id: str | None = None
    finish_reason: str | None = None
    purpose: str | None = None
    time_to_first_chunk_ms: float | None = None
    instructions_key: Key | None = None
    definitions_key: Key | None = None
    context_keys: RepetitiveList | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: bytes | None = None
    result: Text | None = None
    result_key: Key | None = None
    """With the next two, in place of a `result` that is a stretch of a body's text, if that text is short."""
    result_start: Count | None = None
    result_length: Count | None = None
    outcome: str | None = None
    query: RareText | None = None
    documents: Json | None = None
    document_count: Count | None = None
    data_source: str | None = None
    # What the findings that compare calls read.
    uncached_token_usd: float | None = None
    is_content_whole: bool | None = None
    ran_providers_tools: bool | None = None


class SegmentRow(_Billed, kw_only=True):
    """One trace's share of a turn; nearly every turn has just one. A trace that is derived again gets higher keys."""

    table = "derived.segments"
    trace_key: Key
    segment_key: Key
    turn_digest: Digest
    turn_id: str
    trace_id: str
    span_id: str
    started_at: Instant
    ended_at: Instant
    status: str
    error: RareText | None
    conversation_name: str | None
    agent_name: str | None
    model: str | None
    service_name: str | None
    producer: str | None
    hints: bytes | None
    user_text: Text | None
    assistant_text: Text | None
    attributes: Json
    resource: Json | None
    user_id: str | None
    environment: str | None
    app_version: str | None
    """In ClickHouse, `version` is the row's own."""
    project: str | None
    branch: str | None
    purpose: str | None
    experiment_id: str | None
    case_name: str | None
    llm_call_count: Count
    tool_call_count: Count
    error_count: Count
    unpriced_call_count: Count
    # What linking reads.
    stated_conversation_id: str | None
    stated_forked_from: str | None
    stated_forked_at_turn_id: str | None
    imported: bool
    is_copy: bool
    message_count: Count
    step_count: Count
    history_length: Count
    offers: Digests
    seeks: RepetitiveList


class LinkRow(Row):
    """The rest of a segment's row, which linking decides."""

    table = "derived.segments"
    conversation_id: str
    forked_from: str | None
    forked_at_turn_id: str | None
    claim: Digest | None
    superseded: bool
    leads: bool
    messages_before: Count
    steps_before: Count


class SightingRow(Row):
    """Each LLM call and tool call as its own trace shows it. The fields are those of assembly's `Sighting`."""

    table = "derived.sightings"
    trace_key: Key
    span_id: str
    instrumentor: Count
    service: Count
    started_us: int
    ended_us: int
    event_id: Digest | None
    subject: str | None
    input_tokens: int | None
    cached_tokens: int
    output_tokens: int | None
    prompt: Count | None
    reply: Count | None
    is_tool: bool
    is_in_a_run: bool
    rank: int
    version: Count
