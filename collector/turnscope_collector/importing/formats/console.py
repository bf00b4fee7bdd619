"""What the Python SDK's console exporters print: an indented object for each span or log record."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from turnscope_collector.decode.json import decode_document
from turnscope_collector.decode.records import Batch
from turnscope_collector.importing.entries import Entry, Problem
from turnscope_collector.importing.formats.format import Format
from turnscope_collector.importing.formats.otlp_json import Json, any_value, key_values, nanoseconds, reading
from turnscope_collector.importing.json_values import OPENING, REQUEST

PRINTED = re.compile(rb'\{\s*+"name": "[^\n]{0,1000}?",\s*+"context": \{\s*+"trace_id": "0x')
"""The start of a span, wherever it stands among the other things that a program printed."""

_DESCRIPTION = "the output of Python's console exporter"
_RECORD = re.compile(PRINTED.pattern + rb'|\{\s*+"body": ')
_SEVERITY = re.compile(r"\d+")


class _Context(Struct):
    trace_id: str
    span_id: str


class _Status(Struct):
    status_code: str = "UNSET"
    description: str | None = None


class _Event(Struct):
    name: str
    timestamp: datetime | None = None
    attributes: Json | None = None


class _Link(Struct):
    context: _Context
    attributes: Json | None = None


class _Span(Struct):
    name: str
    context: _Context
    start_time: datetime
    end_time: datetime | None = None
    kind: str = "SpanKind.INTERNAL"
    parent_id: str | None = None
    status: _Status = field(default_factory=_Status)
    attributes: Json | None = None
    events: list[_Event] = field(default_factory=list)
    links: list[_Link] = field(default_factory=list)
    resource: Json = field(default_factory=dict)


class _Log(Struct):
    body: Any
    severity_number: int | str | None
    """Older releases print `<SeverityNumber.INFO: 9>`."""
    severity_text: str | None = None
    attributes: Json | None = None
    timestamp: datetime | None = None
    observed_timestamp: datetime | None = None
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str | None = None
    resource: Json = field(default_factory=dict)


def without_other_output(items: Iterable[Entry | Problem]) -> Iterator[Entry | Problem]:
    """The exporter shares standard output with the program, whose own lines are no fault."""
    for item in items:
        if isinstance(item, Problem) or REQUEST.match(item.body):
            yield item
        elif (record := _RECORD.search(item.body)) and b'"trace_id"' in item.body:
            # It may follow words that were printed with no newline, as a streamed answer is.
            yield item if OPENING.match(item.body) else item._replace(body=item.body[record.start() :])


def _claims(document: Any) -> bool:
    keys = document.keys() if type(document) is dict else set()
    return keys >= {"name", "context", "start_time"} or keys >= {"body", "severity_number", "trace_id"}


def _read(document: Json) -> Batch:
    with reading(_DESCRIPTION):
        if "context" in document:
            span = msgspec.convert(document, _Span)
            request = {"resourceSpans": [{**_resource(span.resource), "scopeSpans": [{"spans": [_span(span)]}]}]}
        else:
            log = msgspec.convert(document, _Log)
            request = {"resourceLogs": [{**_resource(log.resource), "scopeLogs": [{"logRecords": [_log(log)]}]}]}
    return decode_document(request)


def _resource(resource: Json) -> Json:
    """Older releases print the attributes alone."""
    if type(attributes := resource.get("attributes")) is not dict:
        return {"resource": {"attributes": key_values(resource)}}
    return {"resource": {"attributes": key_values(attributes)}, "schemaUrl": resource.get("schema_url")}


def _span(span: _Span) -> Json:
    return {
        **_ids(span.context),
        "parentSpanId": (span.parent_id or "").removeprefix("0x"),
        "name": span.name,
        "kind": "SPAN_KIND_" + span.kind.removeprefix("SpanKind."),
        "startTimeUnixNano": nanoseconds(span.start_time),
        "endTimeUnixNano": nanoseconds(span.end_time or span.start_time),
        "status": {"code": "STATUS_CODE_" + span.status.status_code, "message": span.status.description},
        "attributes": key_values(span.attributes),
        "events": [
            {"name": each.name, "timeUnixNano": nanoseconds(each.timestamp), "attributes": key_values(each.attributes)}
            for each in span.events
        ],
        "links": [{**_ids(link.context), "attributes": key_values(link.attributes)} for link in span.links],
    }


def _log(log: _Log) -> Json:
    severity = _SEVERITY.search(str(log.severity_number))
    return {
        **_ids(_Context(log.trace_id or "", log.span_id or "")),
        "timeUnixNano": nanoseconds(log.timestamp),
        "observedTimeUnixNano": nanoseconds(log.observed_timestamp),
        "severityNumber": severity and severity[0],
        "severityText": log.severity_text,
        "eventName": log.event_name,
        "body": any_value(log.body),
        "attributes": key_values(log.attributes),
    }


def _ids(context: _Context) -> Json:
    return {"traceId": context.trace_id.removeprefix("0x"), "spanId": context.span_id.removeprefix("0x")}


FORMAT = Format(description=_DESCRIPTION, claims=_claims, read=_read)
