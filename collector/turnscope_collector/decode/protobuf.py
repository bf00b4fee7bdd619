"""OTLP in protobuf."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from turnscope_collector.decode import walk
from turnscope_collector.decode.records import Attributes, Batch, Signal
from turnscope_schemas.errors import InvalidInputError


def decode_protobuf(body: bytes, signal: Signal) -> Batch:
    return Batch.joined(protobuf_pieces(body, signal))


def protobuf_pieces(body: bytes, signal: Signal) -> Iterable[Batch]:
    """The request a few spans at a time, so that a large one is never in memory twice."""
    try:
        if signal == "traces":
            return walk.span_batches(ExportTraceServiceRequest.FromString(body).resource_spans, _PROTOBUF)
        if signal == "logs":
            return [walk.log_batch(ExportLogsServiceRequest.FromString(body).resource_logs, _PROTOBUF)]
    except DecodeError as error:
        raise InvalidInputError(f"this is not an OTLP protobuf request for {signal}: {error}") from None
    return []


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    # Most values are strings or counts, and asking for one is quicker than asking which kind is set.
    return {pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "int_value" | "string_value" | "bool_value" as kind:
            return getattr(value, kind)
        case "double_value":
            return walk.double_value(value.double_value)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return walk.bytes_value(value.bytes_value)
    return None


_PROTOBUF = walk.Encoding(bytes.hex, _value, _attributes)
