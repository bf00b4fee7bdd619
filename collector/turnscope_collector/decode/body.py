"""The body of an export request."""

from collections.abc import Iterable

from turnscope_collector.decode.json import json_pieces
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.decode.records import Batch, Signal

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

MAX_REQUEST_BYTES = 64 * 2**20
"""After decompression. The OTLP specification suggests this figure."""
TOO_LARGE = f"a request can hold {MAX_REQUEST_BYTES // 2**20} MiB, after decompression; export smaller batches"


def decode_body(body: bytes, media_type: str, signal: Signal) -> Iterable[Batch]:
    return json_pieces(body) if body and media_type == JSON else protobuf_pieces(body, signal)
