"""A stream, decompressed if need be, of which only the part in use is in memory."""

import io
import re

import pyarrow as pa

VIEW_BYTES = 2**20
"""How much is in view at first, to tell the format by."""

# Arrow gives nothing of a read that meets damage, so short reads save the most of a file that was cut.
_READ_BYTES = 4096
# Replayed history makes real telemetry shrink a few hundredfold. Only a decompression bomb passes both of these.
_MAX_EXPANSION = 2000
_EXPANDED_FREELY_BYTES = 256 * 2**20

# zstd's second form is a skippable frame, which pzstd begins with.
_COMPRESSION = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)")


def is_compressed(stream: io.BufferedReader) -> bool:
    return bool(_COMPRESSION.match(stream.peek()))


class Window:
    def __init__(self, stream: io.BufferedReader) -> None:
        self.data = bytearray()
        self.has_ended = False
        self.damage = ""
        """Why the stream ended early, if it did."""
        self._expanded = 0
        self._compressed = _Counted(stream)
        self._stream: io.BufferedIOBase = stream
        if found := _COMPRESSION.match(stream.peek()):
            self._stream = io.BufferedReader(pa.CompressedInputStream(self._compressed, found.lastgroup))
        self.fill(VIEW_BYTES)

    def fill(self, size: int) -> bool:
        """Read until `size` bytes are in view. False if the stream has fewer."""
        while len(self.data) < size and not self.has_ended:
            try:
                chunk = self._read()
            except OSError as error:
                chunk, self.damage = b"", str(error)
            self.data += chunk
            self.has_ended = not chunk
        return len(self.data) >= size

    def take(self, size: int) -> bytes:
        taken = bytes(memoryview(self.data)[:size])
        del self.data[:size]
        return taken

    def skip_line(self) -> None:
        while (end := self.data.find(b"\n")) < 0 and self.data:
            self.data.clear()
            self.fill(VIEW_BYTES)
        del self.data[: max(end, 0)]

    def _read(self) -> bytes:
        chunk = self._stream.read1(_READ_BYTES)
        self._expanded += len(chunk)
        if self._expanded > _EXPANDED_FREELY_BYTES and self._expanded > _MAX_EXPANSION * self._compressed.count > 0:
            raise OSError(f"it expands more than {_MAX_EXPANSION:,} times; if that is right, decompress it first")
        return chunk


class _Counted(io.BufferedIOBase):
    """A pipe cannot tell how much of it has been read."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self.count = 0
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        chunk = self._stream.read(size)
        self.count += len(chunk)
        return chunk
