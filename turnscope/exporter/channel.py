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
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, set_value

PATIENCE_SECONDS = 1.5
"""How long a flush waits for a receiver that accepts nothing."""

_REQUEST_CHARACTERS = 4 * 2**20
# What waits for a receiver that is down is mostly going to be lost, and should not use up the application's memory.
_QUEUED_WHILE_DOWN = 2048

_log = logging.getLogger("turnscope")


class Batching(NamedTuple):
    delay_seconds: float
    batch_size: int
    queue_size: int


class Channel:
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
            if len(self._queue) >= (self._queued_while_down if self._is_down else self._batching.queue_size):
                self._queue.popleft()
                self._complain("they come faster than they can be sent, so the oldest are being dropped")
            self._queue.append(record)
            if len(self._queue) in (1, self._batching.batch_size):
                self._changed.notify_all()

    def hurry(self) -> None:
        """Send what is waiting without the usual delay."""
        with self._changed:
            self._is_hurried = bool(self._queue)
            self._changed.notify_all()

    def flush(self, since: float | None = None) -> bool:
        """Wait for as long as the receiver keeps accepting. False if anything was left or lost."""
        since = since or time.monotonic()
        self.hurry()
        with self._changed:
            while (self._queue or self._is_sending) and not self._is_stalled:
                remaining = max(since, self._accepted_at) + PATIENCE_SECONDS - time.monotonic()
                if remaining <= 0:
                    # No later flush waits for the same request again.
                    self._is_stalled = self._is_sending
                    self._complain("it does not answer")
                    return False
                self._changed.wait(remaining)
            return not (self._is_stalled or self._is_down)

    def close(self, since: float | None = None) -> None:
        if self._is_closed:
            return
        self.flush(since)
        with self._changed:
            self._is_closed = True
            self._queue.clear()
            self._changed.notify_all()

    @property
    def _queued_while_down(self) -> int:
        return min(_QUEUED_WHILE_DOWN, self._batching.queue_size)

    def _reset(self) -> None:
        """A forked child has none of its parent's threads, and must not share its connection or resend its queue."""
        self._changed = threading.Condition()
        self._queue: deque[Any] = deque()
        self._thread: threading.Thread | None = None
        self._accepted_at = 0.0
        self._is_hurried = self._is_sending = self._is_stalled = self._is_down = self._has_complained = False

    def _start(self, exporter: Any) -> None:
        self._thread = threading.Thread(target=self._work, args=[exporter], name="turnscope-exporter", daemon=True)
        self._thread.start()

    def _work(self, exporter: Any) -> None:
        # Or an instrumented HTTP client would make a span of every export.
        attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))
        exporter = exporter or self._make_exporter()
        while batch := self._next_batch():
            for request in _requests(batch):
                self._send(exporter, request)
            del batch, request
        exporter.shutdown()

    def _next_batch(self) -> list[Any]:
        """Empty once the channel is closed."""
        delay_seconds, size, _ = self._batching
        with self._changed:
            self._is_sending = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            self._changed.wait_for(
                lambda: len(self._queue) >= size or self._is_hurried or self._is_closed, delay_seconds
            )
            batch = [self._queue.popleft() for _ in range(min(size, len(self._queue)))]
            self._is_sending = bool(batch)
            self._is_hurried &= bool(self._queue)
            return batch

    def _send(self, exporter: Any, records: Sequence[Any]) -> None:
        try:
            is_accepted = exporter.export(records).name == "SUCCESS"
        except Exception as error:
            is_accepted = False
            self._complain(repr(error))
        with self._changed:
            self._is_down, self._is_stalled = not is_accepted, False
            if is_accepted:
                self._accepted_at = time.monotonic()
                self._has_complained &= bool(self._queue)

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
    yield batch[start:]


def _characters(record: Any) -> int:
    """Roughly. Content is in a span's attributes or events, or in a log record's attributes or body."""
    record = getattr(record, "log_record", record)
    holders = [record, *getattr(record, "events", ())]
    values = [getattr(record, "body", None), *(value for each in holders for value in (each.attributes or {}).values())]
    return sum(len(value) if type(value) is str else len(repr(value)) for value in values)
