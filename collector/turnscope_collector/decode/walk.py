"""One walk over an export request, for both encodings.

The JSON decoder gives its messages the same field names as protobuf's, so only ids and attributes differ.
"""

import base64
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Batch, Event, Log, Origin, Span
from turnscope_schemas.errors import TooLargeError

_TRACE_ID_DIGITS = 32
_SPAN_ID_DIGITS = 16
_SPANS_AT_ONCE = 16
# A resource is sent once and stored with each record, so a small request could become gigabytes.
_MAX_ORIGINS_MIB = 128
_MAX_RECORDS = 500_000


class Encoding(NamedTuple):
    hex: Callable[[Any], str]
    value: Callable[[Any], Any]
    attributes: Callable[[Any], Attributes]


def bytes_value(data: bytes) -> Attributes:
    return {"bytesValue": base64.b64encode(data).decode()}


def double_value(number: float) -> float | Attributes:
    if math.isfinite(number):
        return number
    return {"doubleValue": "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"}


def span_batches(resources: Iterable[Any], encoding: Encoding) -> Iterator[Batch]:
    for messages, origin in _scopes(resources, "scope_spans", "spans", encoding):
        for start in range(0, len(messages), _SPANS_AT_ONCE):
            read = [_span(message, origin, encoding) for message in messages[start : start + _SPANS_AT_ONCE]]
            spans = list(filter(None, read))
            yield Batch(spans, rejected_spans=len(read) - len(spans))


def log_batch(resources: Iterable[Any], encoding: Encoding) -> Batch:
    logs: list[Log] = []
    for messages, origin in _scopes(resources, "scope_logs", "log_records", encoding):
        for message in messages:
            logs.append(_log(message, len(logs), origin, encoding))
    return Batch(logs=logs)


def _valid(digits: str, length: int) -> str | None:
    return digits if len(digits) == length and digits.lstrip("0") else None


def _where_set(**fields: Any) -> Attributes:
    return {name: value for name, value in fields.items() if value}


def _scopes(resources: Iterable[Any], scopes: str, records: str, encoding: Encoding) -> Iterator[tuple[Any, Origin]]:
    count = repeated_bytes = 0
    for resource in resources:
        attributes = encoding.attributes(resource.resource.attributes)
        as_json = jsontext.dumps(attributes)
        of_resource = _where_set(
            resource_schema_url=resource.schema_url,
            resource_dropped_attributes_count=resource.resource.dropped_attributes_count,
        )
        for scope in getattr(resource, scopes):
            if not (messages := getattr(scope, records)):
                continue
            if (count := count + len(messages)) > _MAX_RECORDS:
                raise TooLargeError(f"a request can hold {_MAX_RECORDS:,} records; export smaller batches")
            fields = _where_set(
                name=scope.scope.name,
                version=scope.scope.version,
                attributes=encoding.attributes(scope.scope.attributes),
                dropped_attributes_count=scope.scope.dropped_attributes_count,
                schema_url=scope.schema_url,
                **of_resource,
            )
            origin = Origin(attributes, fields, scope.scope.name, as_json, jsontext.dumps(fields))
            repeated_bytes += len(messages) * (len(origin.resource_json) + len(origin.scope_json))
            if repeated_bytes > _MAX_ORIGINS_MIB * 2**20:
                raise TooLargeError(
                    f"a request's resources and scopes, counted once for each record, can hold {_MAX_ORIGINS_MIB} MiB; "
                    "export smaller batches"
                )
            yield messages, origin


def _span(span: Any, origin: Origin, encoding: Encoding) -> Span | None:
    as_hex, _, attributes = encoding
    trace_id = _valid(as_hex(span.trace_id), _TRACE_ID_DIGITS)
    span_id = _valid(as_hex(span.span_id), _SPAN_ID_DIGITS)
    if not (trace_id and span_id):
        return None
    status, events, links = span.status, span.events, span.links
    return Span(
        trace_id,
        span_id,
        _valid(as_hex(span.parent_span_id), _SPAN_ID_DIGITS),
        span.name,
        span.kind,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        status.code,
        status.message,
        attributes(span.attributes),
        [_event(event, encoding) for event in events] if events else [],
        _where_set(
            flags=span.flags,
            trace_state=span.trace_state,
            links=[_link(link, encoding) for link in links] if links else None,
            dropped_attributes_count=span.dropped_attributes_count,
            dropped_events_count=span.dropped_events_count,
            dropped_links_count=span.dropped_links_count,
        ),
        origin,
    )


def _event(event: Any, encoding: Encoding) -> Event:
    attributes = encoding.attributes(event.attributes)
    return Event(event.name, event.time_unix_nano, attributes, event.dropped_attributes_count)


def _link(link: Any, encoding: Encoding) -> Attributes:
    return _where_set(
        trace_id=encoding.hex(link.trace_id),
        span_id=encoding.hex(link.span_id),
        trace_state=link.trace_state,
        flags=link.flags,
        attributes=encoding.attributes(link.attributes),
        dropped_attributes_count=link.dropped_attributes_count,
    )


def _log(log: Any, ordinal: int, origin: Origin, encoding: Encoding) -> Log:
    trace_id = _valid(encoding.hex(log.trace_id), _TRACE_ID_DIGITS)
    return Log(
        trace_id=trace_id or "",
        span_id=_valid(encoding.hex(log.span_id), _SPAN_ID_DIGITS) if trace_id else None,
        time_ns=log.time_unix_nano,
        observed_ns=log.observed_time_unix_nano,
        ordinal=ordinal,
        event_name=log.event_name,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        body=encoding.value(log.body),
        attributes=encoding.attributes(log.attributes),
        details=_where_set(flags=log.flags, dropped_attributes_count=log.dropped_attributes_count),
        origin=origin,
    )
