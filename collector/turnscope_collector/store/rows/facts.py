"""What arrived. Migrations create these tables."""

from turnscope_collector.store.rows.types import Digest, Key, Nanoseconds, RepetitiveList, Row, Text

Member = tuple[int, int]
"""The digests of a trace and of its session's trace."""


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
