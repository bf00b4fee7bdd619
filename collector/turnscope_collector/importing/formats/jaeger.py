"""The JSON of Jaeger's download button and `/api/traces`.

Jaeger keeps a span's kind, status and scope as tags, and its events as logs. This undoes that mapping.
"""

from typing import Any

import msgspec
from msgspec import Struct, field

from turnscope_collector.decode.json import decode_document
from turnscope_collector.decode.records import STATUS_ERROR, Batch
from turnscope_collector.importing.formats.format import Format
from turnscope_collector.importing.formats.otlp_json import Json, key_values, reading
from turnscope_schemas.attributes import SERVICE_NAME

_DESCRIPTION = "Jaeger's JSON"
_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUS_CODES = {"OK": 1, "ERROR": STATUS_ERROR}
_NUMBERS = {"int64": int, "float64": float}


class _Tag(Struct):
    key: str
    type: str = "string"
    value: Any = None


class _Log(Struct):
    timestamp: int
    fields: list[_Tag] | None = None


class _Reference(Struct, rename={"kind": "refType", "trace_id": "traceID", "span_id": "spanID"}):
    trace_id: str
    span_id: str
    kind: str = "CHILD_OF"


class _Process(Struct, rename="camel"):
    service_name: str | None = None
    tags: list[_Tag] | None = None


class _Span(Struct, rename="camel", kw_only=True):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    start_time: int
    """Microseconds, as is `duration`."""
    duration: int = 0
    operation_name: str = ""
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str | None = field(name="processID", default=None)
    process: _Process | None = None


class _Trace(Struct):
    spans: list[_Span]
    processes: dict[str, _Process] | None = None


def _traces(document: Any) -> Any:
    """None unless it is Jaeger's answer, or one of the traces in it."""
    traces = document.get("data", [document]) if type(document) is dict else None
    first = traces[0] if type(traces) is list and traces else None
    return traces if type(first) is dict and "spans" in first and first.keys() & {"traceID", "processes"} else None


def _read(document: Any) -> Batch:
    resources: list[Json] = []
    with reading(_DESCRIPTION):
        for trace in msgspec.convert(_traces(document), list[_Trace], strict=False):
            by_process: dict[int, Json] = {}
            for span in trace.spans:
                process = span.process or (trace.processes or {}).get(span.process_id or "")
                if id(process) not in by_process:
                    by_process[id(process)] = {"resource": _resource(process or _Process()), "scopeSpans": []}
                by_process[id(process)]["scopeSpans"].append(_scoped(span))
            resources += by_process.values()
    return decode_document({"resourceSpans": resources})


def _resource(process: _Process) -> Json:
    name = {SERVICE_NAME: process.service_name} if process.service_name else {}
    return {"attributes": key_values(name | _attributes(process.tags))}


def _scoped(span: _Span) -> Json:
    tags = _attributes(span.tags)
    scope = {key: tags.pop(f"otel.scope.{key}", tags.pop(f"otel.library.{key}", None)) for key in ("name", "version")}
    has_failed = tags.get("error") in (True, "true")
    if has_failed:
        del tags["error"]
    code = _STATUS_CODES.get(str(tags.pop("otel.status_code", "")), STATUS_ERROR if has_failed else 0)
    references = span.references or []
    own = sorted((each for each in references if each.trace_id == span.trace_id), key=lambda r: r.kind != "CHILD_OF")
    parent = own[0] if own else None
    respelled = {
        **_ids(span),
        "parentSpanId": parent and _ids(parent)["spanId"],
        "name": span.operation_name,
        "kind": _KINDS.get(str(tags.pop("span.kind", "")), 0),
        "startTimeUnixNano": span.start_time * 1_000,
        "endTimeUnixNano": (span.start_time + span.duration) * 1_000,
        "status": {"code": code, "message": tags.pop("otel.status_description", None)},
        "events": list(map(_event, span.logs or ())),
        "links": [_ids(reference) for reference in references if reference is not parent],
        "attributes": key_values(tags),
    }
    return {"scope": scope, "spans": [respelled]}


def _ids(holder: _Span | _Reference) -> Json:
    """Jaeger leaves out leading zeros."""
    return {"traceId": holder.trace_id.zfill(32), "spanId": holder.span_id.zfill(16)}


def _event(log: _Log) -> Json:
    fields = _attributes(log.fields)
    return {
        "name": str(fields.pop("event", "")),
        "timeUnixNano": log.timestamp * 1_000,
        "attributes": key_values(fields),
    }


def _attributes(tags: list[_Tag] | None) -> Json:
    return {tag.key: _value(tag) for tag in tags or ()}


def _value(tag: _Tag) -> Any:
    """An integer too large for JavaScript is written as a string, and a whole float as an integer."""
    return _NUMBERS[tag.type](tag.value) if tag.type in _NUMBERS and type(tag.value) in (str, int) else tag.value


FORMAT = Format(description=_DESCRIPTION, claims=lambda document: _traces(document) is not None, read=_read)
