"""The values of `Content-Encoding` that the SDKs and the OpenTelemetry Collector can send."""

import io
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from turnscope_collector.decode.body import MAX_REQUEST_BYTES, TOO_LARGE
from turnscope_schemas.errors import InvalidInputError, TooLargeError

_INFLATED_AT_ONCE = 4 * 2**20
_MOST_GZIP_MEMBERS = 64
# https://github.com/google/snappy/blob/main/framing_format.txt
_SNAPPY_STREAM = b"\xff\x06\0\0sNaPpY"
_COMPRESSED_CHUNK, _PLAIN_CHUNK, _FIRST_SKIPPABLE_CHUNK = 0, 1, 0x80
_MOST_SNAPPY_CHUNKS = 2**16


def inflated(body: bytes, compression: str, grown: Callable[[int], None] = lambda size: None) -> bytes:
    """Stops at the limit, or when `grown` raises on being told the size so far."""
    if compression == "identity" or not body:
        return body
    whole = io.BytesIO()
    try:
        for chunk in COMPRESSIONS[compression](body):
            if (size := whole.tell() + len(chunk)) > MAX_REQUEST_BYTES:
                raise TooLargeError(TOO_LARGE)
            grown(size)
            whole.write(chunk)
    except (zlib.error, OSError) as error:
        raise InvalidInputError(f"the body is not valid {compression}: {error}") from None
    return whole.getvalue()


def _zlib(wbits: int, rest: bytes) -> Iterator[bytes]:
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


def _arrow(codec: str, body: bytes) -> Iterator[bytes]:
    return iter(partial(pa.CompressedInputStream(pa.BufferReader(body), codec).read, _INFLATED_AT_ONCE), b"")


def _snappy(body: bytes) -> Iterator[bytes]:
    """Under this one name, some releases of the Collector send a single block and others a framed stream."""
    if not body.startswith(_SNAPPY_STREAM):
        yield _snappy_block(body)
        return
    stream = io.BytesIO(body)
    for _ in range(_MOST_SNAPPY_CHUNKS):
        if not (header := stream.read(4)):
            return
        kind, size = header[0], int.from_bytes(header[1:], "little")
        if len(header) < 4 or len(chunk := stream.read(size)) < size:
            raise OSError("it ends too early")
        if kind in (_COMPRESSED_CHUNK, _PLAIN_CHUNK):
            # Four bytes of checksum come first.
            yield chunk[4:] if kind == _PLAIN_CHUNK else _snappy_block(chunk[4:])
        elif kind < _FIRST_SKIPPABLE_CHUNK:
            raise OSError("it has a chunk of an unknown type")
    raise TooLargeError(f"a snappy body can be made of {_MOST_SNAPPY_CHUNKS:,} chunks")


def _snappy_block(block: bytes) -> bytes:
    """A block begins with its inflated size, as a varint."""
    size = 0
    for index, byte in enumerate(block[:5]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    if size > MAX_REQUEST_BYTES:
        raise TooLargeError(TOO_LARGE)
    whole: bytes = pa.decompress(block, size, "snappy", asbytes=True)
    return whole


COMPRESSIONS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": partial(_zlib, zlib.MAX_WBITS + 16),
    "deflate": partial(_zlib, zlib.MAX_WBITS),
    "zlib": partial(_zlib, zlib.MAX_WBITS),
    "zstd": partial(_arrow, "zstd"),
    "lz4": partial(_arrow, "lz4"),
    "snappy": _snappy,
    "x-snappy-framed": _snappy,
}
