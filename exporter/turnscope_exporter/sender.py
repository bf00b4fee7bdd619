"""Carries spans or log records to an OTLP exporter, from a thread of its own.

The SDK's batch processors do not fit: they hold up an exit for as long as the exporter retries, they complain at every
retry, and they batch by count alone, so that long conversations can pass the size of a request and be dropped.
"""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, set_value

PATIENCE_SECONDS = 1.25
"""How long a flush waits for a receiver that accepts nothing. With Python's own shutdown, an exit takes under 2 s."""

_REQUEST_CHARACTERS = 4 * 2**20
# What waits for a receiver that is down is mostly going to be lost, and should not use up the application's memory.
_QUEUED_WHILE_DOWN = 2048

_log = logging.getLogger("turnscope")


class Batching(NamedTuple):
    delay_seconds: float
    batch_size: int
    queue_size: int


class Channel:
    _is_stalled: bool
    """A flush gave up on the request in flight, so no other waits for it."""
    _has_lost: bool
    """Since the last flush."""

    def __init__(self, make_exporter: Callable[[], Any], batching: Batching, address: str) -> None:
        self._make_exporter = make_exporter
        self._batching = batching
        self._address = address
        self._is_closed = False
        self._reset()
        exporter = make_exporter()
        logging.getLogger(type(exporter).__module__).addFilter(self._is_from_elsewhere)
        logging.getLogger("opentelemetry.exporter.otlp.proto.grpc.exporter").addFilter(self._is_from_elsewhere)
        # Not left for the first record, which may come at exit, when newer Pythons start no threads.
        self._start(exporter)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)

    def put(self, record: Any) -> None:
        with self._changed:
            if self._is_closed:
                return
            if self._thread is None:
                self._start(None)
            is_full = len(self._queue) >= self._room
            if is_full:
                self._queue.popleft()
                self._settle(1, is_accepted=False)
            self._queue.append(record)
            self._given += 1
            if len(self._queue) in (1, self._batching.batch_size):
                self._changed.notify_all()
        if is_full:
            self._complain("it is made faster than it can be sent, so the oldest is being dropped")

    def hurry(self) -> None:
        """Send what is waiting without the usual delay."""
        with self._changed:
            self._awaited = self._given
            self._changed.notify_all()

    def flush(self, since: float | None = None) -> bool:
        """Wait for what has been put so far, as long as the receiver keeps accepting. False if any was left or lost."""
        since = since or time.monotonic()
        with self._changed:
            self.hurry()
            awaited = self._awaited
            while self._settled < awaited and not self._is_stalled:
                remaining = max(since, self._accepted_at) + PATIENCE_SECONDS - time.monotonic()
                self._is_stalled = remaining <= 0
                self._changed.wait(remaining)
            is_whole, self._has_lost = self._settled >= awaited and not self._has_lost, False
        if self._is_stalled:
            self._complain("it does not answer")
        return is_whole

    def close(self, since: float | None = None) -> None:
        if self._is_closed:
            return
        self.flush(since)
        with self._changed:
            self._is_closed = True
            self._queue.clear()
            self._changed.notify_all()

    def _reset(self) -> None:
        """A forked child has none of its parent's threads, and must not share its connection or resend its queue."""
        self._changed = threading.Condition()
        self._queue: deque[Any] = deque()
        self._room = self._batching.queue_size
        self._thread: threading.Thread | None = None
        self._given = self._awaited = self._settled = 0
        """Counts of records: those put, those that a flush is waiting for, and those accepted or lost."""
        self._accepted_at = 0.0
        self._is_stalled = self._has_lost = self._has_complained = False

    def _start(self, exporter: Any) -> None:
        self._thread = threading.Thread(target=self._work, args=[exporter], name="turnscope-exporter", daemon=True)
        self._thread.start()

    def _work(self, exporter: Any) -> None:
        # Or an instrumented HTTP client would make a span of every export.
        attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))
        exporter = exporter or self._make_exporter()
        while not self._is_closed:
            self._send(exporter, self._next_batch())
        exporter.shutdown()

    def _next_batch(self) -> list[Any]:
        delay_seconds, size, _ = self._batching
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            self._changed.wait_for(
                lambda: len(self._queue) >= size or self._settled < self._awaited or self._is_closed, delay_seconds
            )
            return [self._queue.popleft() for _ in range(min(size, len(self._queue)))]

    def _send(self, exporter: Any, batch: list[Any]) -> None:
        for records in _requests(batch):
            try:
                is_accepted = exporter.export(records).name == "SUCCESS"
            except Exception as error:
                is_accepted = False
                self._complain(repr(error))
            with self._changed:
                self._is_stalled = False
                self._room = self._batching.queue_size if is_accepted else min(self._room, _QUEUED_WHILE_DOWN)
                self._settle(len(records), is_accepted)
                self._changed.notify_all()

    def _settle(self, count: int, is_accepted: bool) -> None:
        self._settled += count
        if not is_accepted:
            self._has_lost = True
            return
        self._accepted_at = time.monotonic()
        if not self._queue:
            self._has_complained = False

    def _is_from_elsewhere(self, record: logging.LogRecord) -> bool:
        """A logging filter, which puts one warning in the place of all that this channel's exporter has to say."""
        if threading.current_thread() is not self._thread:
            return True
        self._complain(record.getMessage())
        return False

    def _complain(self, cause: str) -> None:
        if not self._has_complained:
            self._has_complained = True
            _log.warning("Telemetry is not reaching %s. Is `turnscope` running there? (%s)", self._address, cause)


def _requests(batch: list[Any]) -> Iterator[list[Any]]:
    start = size = 0
    for index, record in enumerate(batch):
        own = _characters(record)
        if index > start and size + own > _REQUEST_CHARACTERS:
            yield batch[start:index]
            start, size = index, 0
        size += own
    if batch:
        yield batch[start:]


def _characters(record: Any) -> int:
    """Roughly. Content is in a span's attributes or events, or in a log record's attributes or body."""
    record = getattr(record, "log_record", record)
    holders = [record, *getattr(record, "events", ())]
    values = [getattr(record, "body", None), *(value for each in holders for value in (each.attributes or {}).values())]
    return sum(len(value) if type(value) is str else len(repr(value)) for value in values)
