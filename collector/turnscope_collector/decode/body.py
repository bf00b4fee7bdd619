"""The body of an export request."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator

from turnscope_collector.decode.json import json_pieces
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.decode.records import Batch, Signal
from turnscope_schemas.errors import InvalidInputError, TooLargeError

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
COMPRESSIONS = ("identity", "gzip", "deflate")

MAX_REQUEST_BYTES = 64 * 2**20
"""After decompression. The OTLP specification suggests this figure."""
TOO_LARGE = f"a request can hold {MAX_REQUEST_BYTES // 2**20} MiB, after decompression; export smaller batches"

_INFLATED_AT_ONCE = 4 * 2**20
_MOST_GZIP_MEMBERS = 64


def decode_body(body: bytes, media_type: str, signal: Signal) -> Iterable[Batch]:
    return json_pieces(body) if body and media_type == JSON else protobuf_pieces(body, signal)


def inflated(body: bytes, compression: str, grown: Callable[[int], None] = lambda size: None) -> bytes:
    """Stops at the limit, or when `grown` raises on being told the size so far."""
    if compression == "identity" or not body:
        return body
    whole = io.BytesIO()
    try:
        for chunk in _chunks(body, zlib.MAX_WBITS + (16 if compression == "gzip" else 0)):
            if (size := whole.tell() + len(chunk)) > MAX_REQUEST_BYTES:
                raise TooLargeError(TOO_LARGE)
            grown(size)
            whole.write(chunk)
    except zlib.error as error:
        raise InvalidInputError(f"the body is not valid {compression}: {error}") from None
    return whole.getvalue()


def _chunks(rest: bytes, wbits: int) -> Iterator[bytes]:
    """In long strides without the GIL. The gzip module would take it back every 8 KB."""
    for _ in range(_MOST_GZIP_MEMBERS):
        stream = zlib.decompressobj(wbits)
        while not stream.eof:
            chunk = stream.decompress(rest, _INFLATED_AT_ONCE)
            rest = stream.unconsumed_tail
            if not (chunk or stream.eof):
                raise zlib.error("it ends too early")
            yield chunk
        if not (rest := stream.unused_data):
            return
    raise TooLargeError(f"a compressed body can be made of {_MOST_GZIP_MEMBERS} streams")
