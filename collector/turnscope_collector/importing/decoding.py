"""Decodes one entry of a file. Unlike a request on the wire, nothing says what its encoding or signal is."""

from collections.abc import Callable
from contextlib import suppress

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from turnscope_collector import jsontext
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch, Signal
from turnscope_collector.importing.formats.registry import OTHER_KIND, read_document
from turnscope_collector.importing.json_values import OPENING
from turnscope_schemas.errors import InvalidInputError


class BrokenJsonError(InvalidInputError):
    lines_in = 0
    """How far below the entry's first line the fault is."""


def decode_entry(body: bytes) -> Batch:
    # An entry of JSON has no space before it.
    if body.startswith(b"\n"):
        return decode_protobuf(body, _signal(body))
    if not OPENING.match(body):
        raise InvalidInputError(OTHER_KIND)
    try:
        document = jsontext.parse(body.rstrip())
    except ValueError as cause:
        error = BrokenJsonError(f"this is not valid JSON: {_reason(cause)}")
        error.lines_in = getattr(cause, "lineno", 1) - 1
        raise error from None
    return read_document(document)


def _reason(cause: ValueError) -> str:
    """Without the line number, which counts from the entry's start and not the file's."""
    message, column = getattr(cause, "msg", None), getattr(cause, "colno", None)
    return f"{message.removesuffix(' at')} at column {column}" if message else str(cause)


def _has_spans(body: bytes) -> bool:
    resources = TracesData.FromString(body).resource_spans
    spans = (span for resource in resources for scope in resource.scope_spans for span in scope.spans)
    return any(span.start_time_unix_nano or (len(span.trace_id), len(span.span_id)) == (16, 8) for span in spans)


def _has_metrics(body: bytes) -> bool:
    resources = MetricsData.FromString(body).resource_metrics
    metrics = (metric for resource in resources for scope in resource.scope_metrics for metric in scope.metrics)
    return any(metric.name and metric.WhichOneof("data") for metric in metrics)


def _has_logs(body: bytes) -> bool:
    resources = LogsData.FromString(body).resource_logs
    logs = (log for resource in resources for scope in resource.scope_logs for log in scope.log_records)
    return any(log.time_unix_nano or log.observed_time_unix_nano or log.HasField("body") for log in logs)


_SIGNS: dict[Signal, Callable[[bytes], bool]] = {"traces": _has_spans, "metrics": _has_metrics, "logs": _has_logs}


def _signal(body: bytes) -> Signal:
    """The three nest alike and differ only in their records' fields, so one often parses as another."""
    for signal, shows in _SIGNS.items():
        with suppress(DecodeError):
            if shows(body):
                return signal
    return "traces"
