"""Spans and log records, whichever encoding they arrived in.

Attribute values are plain JSON values. The two kinds that JSON lacks keep OTLP's own spelling:
`{"bytesValue": base64}` and `{"doubleValue": "NaN"}`.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from turnscope_collector import jsontext

Signal = Literal["traces", "logs", "metrics"]
Attributes = dict[str, Any]

STATUS_ERROR = 2


class Origin(Struct, gc=False):
    """The process and the instrumentation that a group of records came from."""

    resource: Attributes
    scope: Attributes
    scope_name: str
    resource_json: str
    scope_json: str

    @classmethod
    def of(cls, resource: Attributes, scope: Attributes) -> "Origin":
        return cls(resource, scope, scope.get("name", ""), jsontext.dumps(resource), jsontext.dumps(scope))


class Event(Struct, gc=False, omit_defaults=True):
    name: str
    time_ns: int
    attributes: Attributes
    dropped_attributes_count: int = 0


class Span(Struct, gc=False):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    kind: int
    start_ns: int
    end_ns: int
    status_code: int
    status_message: str
    attributes: Attributes
    events: list[Event]
    details: Attributes
    """OTLP's remaining fields, where set."""
    origin: Origin
    _items: dict[str, jsontext.Items | None] = field(default_factory=dict)

    def items(self, key: str) -> jsontext.Items | None:
        """Split a string attribute that holds a JSON array, once for both the store and the dialects."""
        if key not in self._items:
            self._items[key] = jsontext.split(self.attributes[key])
        return self._items[key]

    def replace_attributes(self, attributes: Attributes) -> None:
        self.attributes, self._items = attributes, {}


class Log(Struct, gc=False):
    trace_id: str
    """Empty if the record belongs to no trace."""
    span_id: str | None
    time_ns: int
    observed_ns: int
    ordinal: int
    """Its place in its request."""
    event_name: str
    severity_number: int
    severity_text: str
    body: Any
    attributes: Attributes
    details: Attributes
    origin: Origin

    @property
    def order(self) -> tuple[int, int, int]:
        return self.time_ns or self.observed_ns, self.observed_ns, self.ordinal


class Batch(Struct):
    """The contents of one export request, or a piece of them."""

    spans: list[Span] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    rejected_spans: int = 0
    """Spans without a valid trace id and span id, which nothing could ever refer to."""

    @classmethod
    def joined(cls, pieces: Iterable["Batch"]) -> "Batch":
        whole = cls()
        for piece in pieces:
            whole.spans += piece.spans
            whole.logs += piece.logs
            whole.rejected_spans += piece.rejected_spans
        return whole
