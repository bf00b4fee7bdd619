"""Writes rows of the `spans` and `logs` views in OTLP's JSON encoding."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import from_json

from turnscope_schemas.text import safe_json

Json = dict[str, Any]

_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_STATUSES = ("unset", "ok", "error")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def spans_line(spans: Iterable[Json]) -> bytes:
    return _line(spans, _span, "resourceSpans", "scopeSpans", "spans")


def logs_line(logs: Iterable[Json]) -> bytes:
    return _line(logs, _log, "resourceLogs", "scopeLogs", "logRecords")


def _line(rows: Iterable[Json], spell: Callable[[Json], Json], resources: str, scopes: str, records: str) -> bytes:
    groups = []
    for (resource_text, scope_text), run in groupby(rows, lambda row: (row["resource"], row["scope"])):
        scope = from_json(scope_text)
        resource = _message(
            attributes=from_json(resource_text),
            dropped_attributes_count=scope.pop("resource_dropped_attributes_count", None),
        )
        outer = _message(resource=resource, schema_url=scope.pop("resource_schema_url", None))
        inner = _message(schema_url=scope.pop("schema_url", None), scope=_message(**scope))
        groups.append(outer | {scopes: [inner | {records: list(map(spell, run))}]})
    return f"{safe_json({resources: groups})}\n".encode()


def _span(row: Json) -> Json:
    details = from_json(row["details"])
    return _message(
        trace_id=row["trace_id"],
        span_id=row["span_id"],
        parent_span_id=row["parent_span_id"],
        name=row["name"],
        kind=_KINDS.index(row["kind"]),
        start_time_unix_nano=str(row["start_ns"]),
        end_time_unix_nano=str(row["end_ns"]),
        status=_message(code=_STATUSES.index(row["status"]), message=row["status_message"]),
        attributes=from_json(row["attributes"]),
        events=[_message(time_unix_nano=str(event.pop("time_ns")), **event) for event in from_json(row["events"])],
        links=[_message(**link) for link in details.pop("links", ())],
        **details,
    )


def _log(row: Json) -> Json:
    return _message(
        trace_id=row["trace_id"],
        span_id=row["span_id"],
        time_unix_nano=str(row["time_ns"]),
        observed_time_unix_nano=str(row["observed_ns"]),
        event_name=row["event_name"],
        severity_number=row["severity_number"],
        severity_text=row["severity_text"],
        body=row["body"] and _value(from_json(row["body"])),
        attributes=from_json(row["attributes"]),
        **from_json(row["details"]),
    )


def _message(**fields: Any) -> Json:
    """As in protobuf, a field that has its default is left out."""
    return {to_camel(name): _pairs(value) if name == "attributes" else value for name, value in fields.items() if value}


def _pairs(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": list(map(_value, value))}}
        # The views keep OTLP's own spelling for the values that JSON lacks.
        case {"doubleValue": "NaN" | "Infinity" | "-Infinity"} if len(value) == 1:
            return dict(value)
        case {"bytesValue": str(encoded)} if len(value) == 1 and _BASE64.fullmatch(encoded):
            return dict(value)
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
    return {}
