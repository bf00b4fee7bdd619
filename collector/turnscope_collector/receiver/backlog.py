"""Bounds the bytes of the requests that have begun to arrive and are not yet on disk."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from turnscope_collector.decode.body import MAX_REQUEST_BYTES, TOO_LARGE
from turnscope_collector.receiver.failures import BusyError
from turnscope_schemas.errors import TooLargeError

Reserve = Callable[[int], None]
"""Makes room for a request that has grown to so many bytes, or raises."""

MAX_BACKLOG_BYTES = 128 * 2**20
# Only ordinary requests may use the last of the room, so that huge or stalled ones cannot shut them out.
_RESERVED_BYTES = 32 * 2**20
_ORDINARY_BYTES = 8 * 2**20
_SMALLEST_BYTES = 64 * 2**10


class Backlog:
    def __init__(self) -> None:
        self._bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def reservation(self) -> Iterator[Reserve]:
        held = 0

        def reserve(size: int) -> None:
            nonlocal held
            if size > MAX_REQUEST_BYTES:
                raise TooLargeError(TOO_LARGE)
            size = max(size, held, _SMALLEST_BYTES)
            room = MAX_BACKLOG_BYTES - (_RESERVED_BYTES if size > _ORDINARY_BYTES else 0)
            with self._lock:
                if size > held and self._bytes + size - held > room:
                    raise BusyError(f"the queue of {MAX_BACKLOG_BYTES // 2**20} MiB is full; try again in a second")
                self._bytes += size - held
                held = size

        try:
            yield reserve
        finally:
            with self._lock:
                self._bytes -= held
                held = MAX_REQUEST_BYTES  # So that a thread which outlives its request reserves no more.
