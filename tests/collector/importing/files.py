"""Writes the same telemetry in the forms that `turnscope import` reads."""

import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.otlp import Trace, logs_request, spans_request, turn

SPAN_REQUESTS = [
    spans_request(turn(f"turn {n}", n, [], f'say "{{[é\\{n}"', "}] done", conversation="c")) for n in range(3)
]
LOG_REQUEST = logs_request([Trace("turn 0").log("turn 0", body=body) for body in ("twice", "twice", {"a": 1})])
REQUESTS = [*SPAN_REQUESTS, LOG_REQUEST]
DOCUMENTS = [
    *(MessageToDict(ExportTraceServiceRequest.FromString(request)) for request in SPAN_REQUESTS),
    MessageToDict(ExportLogsServiceRequest.FromString(LOG_REQUEST)),
]


def as_json(document, **options):
    return json.dumps(document, ensure_ascii=False, **options).encode()


LINES = [as_json(document) for document in DOCUMENTS]
JSON_LINES = b"\n".join(LINES) + b"\n"


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)
