"""OTLP's messages as JSON spells them, with protobuf's field names and defaults.

Each scalar is accepted in every form that real senders and files use.
"""

from collections.abc import Callable
from typing import Any, cast

from msgspec import Struct, field
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber
from opentelemetry.proto.trace.v1 import trace_pb2

from turnscope_collector.decode.json_outline import UNREAD, UnreadSpans

Pairs = list[dict[str, Any]]


class Uint32(int):
    pass


class Nanoseconds(int):
    pass


class Enum(int):
    pass


_ENUM_NAMES = dict([*trace_pb2.Span.SpanKind.items(), *trace_pb2.Status.StatusCode.items(), *SeverityNumber.items()])
_RANGES: dict[type, range] = {Uint32: range(2**32), Nanoseconds: range(2**64), Enum: range(-(2**31), 2**31)}


def integer(kind: type, value: Any) -> Any:
    """msgspec's hook for the three integer types above."""
    if isinstance(value, dict) and value.keys() == {"low", "high"}:
        value = (int(value["high"]) << 32) + int(value["low"]) % 2**32
    elif kind is Enum and isinstance(value, str):
        value = _ENUM_NAMES.get(value.upper(), value)
    number = int(value)
    if number not in _RANGES[kind]:
        raise ValueError(f"{number} is out of range")
    return kind(number)


def _zero(kind: Callable[[], Any]) -> Any:
    return field(default_factory=kind)


class _Message(Struct, rename="camel", kw_only=True):
    def __post_init__(self) -> None:
        # The subclasses of int only select a range to check, and encoders refuse them.
        for name in self.__struct_fields__:
            if type(value := getattr(self, name)) in _RANGES:
                setattr(self, name, int(value))


class _Attributed(_Message):
    attributes: Pairs = _zero(list)
    dropped_attributes_count: Uint32 = _zero(int)


class Resource(_Attributed):
    pass


class Scope(_Attributed):
    name: str = ""
    version: str = ""


class Status(_Message):
    code: Enum = _zero(int)
    message: str = ""


class Event(_Attributed):
    name: str = ""
    time_unix_nano: Nanoseconds = _zero(int)


class _InTrace(_Attributed):
    trace_id: str = ""
    span_id: str = ""
    flags: Uint32 = _zero(int)


class Link(_InTrace):
    trace_state: str = ""


class Span(Link):
    parent_span_id: str = ""
    name: str = ""
    kind: Enum = _zero(int)
    start_time_unix_nano: Nanoseconds = _zero(int)
    end_time_unix_nano: Nanoseconds = _zero(int)
    status: Status = _zero(Status)
    events: list[Event] = _zero(list)
    links: list[Link] = _zero(list)
    dropped_events_count: Uint32 = _zero(int)
    dropped_links_count: Uint32 = _zero(int)


class LogRecord(_InTrace):
    time_unix_nano: Nanoseconds = _zero(int)
    observed_time_unix_nano: Nanoseconds = _zero(int)
    severity_number: Enum = _zero(int)
    severity_text: str = ""
    event_name: str = ""
    body: dict[str, Any] = _zero(dict)


class ScopeRecords(_Message):
    scope: Scope = _zero(Scope)
    schema_url: str = ""
    spans: list[Span] = _zero(list)
    log_records: list[LogRecord] = _zero(list)
    unread_spans: Any = field(default=None, name=UNREAD)

    def __post_init__(self) -> None:
        if isinstance(self.unread_spans, UnreadSpans):
            self.spans = cast(list[Span], self.unread_spans)


class ResourceRecords(_Message):
    resource: Resource = _zero(Resource)
    schema_url: str = ""
    scope_spans: list[ScopeRecords] = _zero(list)
    scope_logs: list[ScopeRecords] = _zero(list)


class Request(_Message):
    resource_spans: list[ResourceRecords] = _zero(list)
    resource_logs: list[ResourceRecords] = _zero(list)


KINDS = (Request, ResourceRecords, ScopeRecords, Span, Event, LogRecord)
"""Between them, they have every field whose name is more than one word."""
