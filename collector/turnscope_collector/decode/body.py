"""The body of an export request, as HTTP brings it."""

import gzip
import io
import zlib
from collections.abc import Iterable

from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.decode.records import Batch, Signal
from turnscope_schemas.errors import InvalidInputError, TooLargeError

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
COMPRESSIONS = ("identity", "gzip", "deflate")

MAX_REQUEST_BYTES = 64 * 2**20
"""After decompression. The OTLP specification suggests this figure."""
TOO_LARGE = f"a request can hold {MAX_REQUEST_BYTES // 2**20} MiB, after decompression; export smaller batches"


def decode_body(body: bytes, compression: str, media_type: str, signal: Signal) -> Iterable[Batch]:
    if signal == "metrics" or not body:
        return []
    if compression != "identity":
        body = _decompressed(body, compression)
    return [decode_json(body)] if media_type == JSON else protobuf_pieces(body, signal)


def _decompressed(body: bytes, compression: str) -> bytes:
    try:
        if compression == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
        else:
            stream = zlib.decompressobj()
            data = stream.decompress(body, MAX_REQUEST_BYTES + 1)
            if not stream.eof and len(data) <= MAX_REQUEST_BYTES:
                raise EOFError("it ends too early")
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"the body is not valid {compression}: {error}") from None
    if len(data) > MAX_REQUEST_BYTES:
        raise TooLargeError(TOO_LARGE)
    return data
