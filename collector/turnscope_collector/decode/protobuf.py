"""OTLP in protobuf."""

from collections.abc import Iterable
from typing import Any, TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from turnscope_collector.decode import walk
from turnscope_collector.decode.broken_text import with_valid_text
from turnscope_collector.decode.records import Attributes, Batch, Signal
from turnscope_schemas.errors import InvalidInputError

_TOO_DEEP = "an attribute is nested too deeply; protobuf's parser stops at about 30 maps or 45 arrays"

Request = TypeVar("Request", ExportTraceServiceRequest, ExportLogsServiceRequest)


def decode_protobuf(body: bytes, signal: Signal) -> Batch:
    return Batch.joined(protobuf_pieces(body, signal))


def protobuf_pieces(body: bytes, signal: Signal) -> Iterable[Batch]:
    """The request a few spans at a time, so that a large one is never in memory twice."""
    if signal == "traces":
        return walk.span_batches(_parsed(ExportTraceServiceRequest, body, signal).resource_spans, _PROTOBUF)
    if signal == "logs":
        return [walk.log_batch(_parsed(ExportLogsServiceRequest, body, signal).resource_logs, _PROTOBUF)]
    return []


def _parsed(kind: type[Request], body: bytes, signal: Signal) -> Request:
    try:
        try:
            return kind.FromString(body)
        except DecodeError:
            return kind.FromString(with_valid_text(kind.DESCRIPTOR, body))
    except DecodeError as error:
        cause = _TOO_DEEP if "MaxDepth" in str(error) else str(error).rpartition("': ")[2]
        raise InvalidInputError(f"this is not an OTLP protobuf request for {signal}: {cause}") from None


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
