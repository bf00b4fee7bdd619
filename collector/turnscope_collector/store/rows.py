"""One struct for each table.

A derived table is declared here and nowhere else: its Arrow schema, its DuckDB table and its columns in ClickHouse
all come from its struct. The tables of facts hold what cannot be made again, so migrations create those.

Rows are made without the database, so a `Key` holds the digest of the thing it refers to. The writer swaps digests for
keys, which are rising numbers.
"""

from typing import Annotated, ClassVar, NamedTuple

import pyarrow as pa
from msgspec import Struct
from xxhash import xxh3_64_intdigest


class ColumnType(NamedTuple):
    arrow: pa.DataType
    duckdb: str
    clickhouse: str
    is_content: bool = False
    """A long value is kept as pieces, and SQL must read the column with `meta.whole`. Other long text is cut short."""


_COMPRESSED = "VARCHAR USING COMPRESSION zstd"

PLAIN_TYPES = {
    int: ColumnType(pa.int64(), "BIGINT", "Int64"),
    float: ColumnType(pa.float64(), "DOUBLE", "Float64"),
    bool: ColumnType(pa.bool_(), "BOOLEAN", "UInt8"),
    str: ColumnType(pa.large_string(), "VARCHAR", "String"),
    bytes: ColumnType(pa.large_string(), "VARCHAR", "String", is_content=True),
    list[str]: ColumnType(pa.list_(pa.large_string()), "VARCHAR[]", "Array(String)"),
}
Count = Annotated[int, ColumnType(pa.int64(), "INTEGER", "Int32")]
Digest = Annotated[int, ColumnType(pa.uint64(), "UBIGINT", "UInt64")]
Digests = Annotated[list[int], ColumnType(pa.list_(pa.uint64()), "UBIGINT[]", "Array(UInt64)")]
Key = Annotated[int, ColumnType(pa.uint64(), "BIGINT", "UInt64")]
RepetitiveList = Annotated[list[int], ColumnType(pa.list_(pa.uint64()), _COMPRESSED, "Array(UInt64)")]
"""Keys or digests that mostly repeat another row's. DuckDB can compress that only as text."""
Nanoseconds = Annotated[int, ColumnType(pa.uint64(), "UBIGINT", "UInt64")]
Instant = Annotated[int, ColumnType(pa.timestamp("us", "UTC"), "TIMESTAMPTZ", "Int64")]
"""Microseconds since 1970. The column's name must end in `_at`."""
Text = Annotated[str, ColumnType(pa.large_string(), _COMPRESSED, "String", is_content=True)]
Json = Annotated[bytes, ColumnType(pa.large_string(), _COMPRESSED, "String", is_content=True)]


def trace_digest(trace_id: str) -> int:
    return xxh3_64_intdigest(trace_id.encode())


class Row(Struct, gc=False):
    """Text may be given as UTF-8 bytes."""

    table: ClassVar[str]
    key_column: ClassVar[str | None] = None
    """A column that the writer adds, to number the rows."""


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
    trace_key: Key
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: Text
    kind: int
    start_ns: Nanoseconds
    end_ns: Nanoseconds
    status_code: int
    status_message: Text
    resource: Text
    scope: Text
    details: bytes | None
    attributes: bytes
    events: bytes | None
    content_keys: RepetitiveList
    size: int


class LogRow(Row):
    table = "facts.logs"
    trace_key: Key
    trace_id: str | None
    digest: Digest
    span_id: str | None
    time_ns: Nanoseconds
    observed_ns: Nanoseconds
    ordinal: int
    event_name: Text
    severity_number: int
    severity_text: Text
    resource: Text
    scope: Text
    details: bytes | None
    attributes: bytes
    body: bytes | None
    content_keys: RepetitiveList
    size: int
    session_id: str | None = None


class StaleRow(Row):
    table = "derived.stale_traces"
    trace_key: int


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
    parts_preview: Json | None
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
    error: Text | None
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
    query: Text | None = None
    documents: Json | None = None
    document_count: Count | None = None
    data_source: str | None = None
    # What the findings that compare calls read.
    uncached_token_usd: float | None = None
    is_content_whole: bool | None = None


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
    error: Text | None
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


class StaleConversationRow(Row):
    """The findings that compare this conversation's turns are out of date, for those that started since then."""

    table = "derived.stale_conversations"
    conversation_id: str
    since_at: Instant


FACT_ROWS: tuple[type[Row], ...] = (TraceRow, ContentRow, SpanRow, LogRow)

TRACE_ROWS: tuple[type[Row], ...] = (
    ProblemRow,
    UnreadRow,
    ScoreRow,
    SpanTurnRow,
    CaseRow,
    FindingRow,
    RunningRow,
)
"""Derived tables whose rows hang on nothing but their `trace_key`. They are replaced and shipped with their trace."""

OWNED_ROWS: tuple[type[Row], ...] = (SegmentRow, MessageRow, StepRow, *TRACE_ROWS)
"""Every derived table whose rows belong to one trace, and go when it is derived again. Sightings are compared first."""

DERIVED_ROWS: tuple[type[Row], ...] = (
    BodyRow,
    SegmentRow,
    LinkRow,
    MessageRow,
    StepRow,
    SightingRow,
    StaleConversationRow,
    *TRACE_ROWS,
)
