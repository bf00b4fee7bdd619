"""Carries spans or log records to an OTLP exporter, from a thread of its own.

The SDK's batch processors do not fit: they hold up an exit for as long as the exporter retries, they complain at every
retry, and they batch by count alone, so that long conversations can pass the size of a request and be dropped.
"""

import logging
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, set_value

from turnscope_exporter.destination import Destination

EXPORT_TIMEOUT_SECONDS = 30.0

# How long a flush waits before it checks that something is listening. It covers the exporter's first retry, and with
# Python's own shutdown, an exit with no receiver takes under 2 s.
_CHECK_SECONDS = 1.25
_CONNECT_SECONDS = 5.0
_REQUEST_CHARACTERS = 4 * 2**20
# What waits for a receiver that is down is mostly going to be lost, and should not use up the application's memory.
_QUEUED_WHILE_DOWN = 2048

_log = logging.getLogger("turnscope")


class Batching(NamedTuple):
    delay_seconds: float
    batch_size: int
    queue_size: int
    export_timeout_seconds: float = EXPORT_TIMEOUT_SECONDS
    """How long a flush with no timeout of its own waits for a receiver that listens, but accepts nothing."""


class Sender:
    _is_down: bool
    """A flush found nothing listening, so the next checks again at once."""
    _is_stalled: bool
    """The request in flight has used up one flush's export timeout, so the next flush does not wait for it."""
    _has_lost: bool
    """Records were dropped or refused since the last flush."""

    def __init__(self, destination: Destination, batching: Batching) -> None:
        self._destination = destination
        self._batching = batching
        self._is_closed = False
        self._reset()
        # Not left for the first record, which may come at exit, when newer Pythons start no threads.
        self._start()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._reset)

    def put(self, record: Any) -> None:
        with self._changed:
            if self._is_closed:
                return
            if self._thread is None:
                self._start()
            is_full = len(self._queue) >= self._capacity
            if is_full:
                self._queue.popleft()
                self._settle(1, is_accepted=False)
            self._queue.append(record)
            self._put_count += 1
            if len(self._queue) in (1, self._batching.batch_size):
                self._changed.notify_all()
        if is_full:
            self._warn_once("it is made faster than it can be sent, so the oldest is being dropped")

    def send_now(self) -> None:
        """Send what is waiting without the usual delay."""
        with self._changed:
            self._awaited_count = self._put_count
            self._changed.notify_all()

    def flush(self, timeout: float | None = None, *, since: float | None = None) -> bool:
        """Wait for what has been put so far. False if any was left or lost.

        With no `timeout`, in seconds, it waits as long as the receiver keeps accepting. `since` is when the wait began.
        """
        since = since or time.monotonic()
        with self._changed:
            self.send_now()
            awaited = self._awaited_count
        self._wait(awaited, since, timeout)
        with self._changed:
            is_whole, self._has_lost = self._settled_count >= awaited and not self._has_lost, False
        return is_whole

    def close(self, *, since: float | None = None) -> None:
        if self._is_closed:
            return
        self.flush(since=since)
        with self._changed:
            self._is_closed = True
            self._queue.clear()
            self._changed.notify_all()

    def _wait(self, awaited: int, since: float, timeout: float | None) -> None:
        check_at = since if self._is_down else since + _CHECK_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._settled_count >= awaited or self._is_closed,
                    min(check_at - time.monotonic(), self._seconds_left(since, timeout)),
                )
                if self._settled_count >= awaited or self._is_closed:
                    return
                if (seconds_left := self._seconds_left(since, timeout)) <= 0:
                    self._is_stalled |= timeout is None
                    break
            # Outside the lock, so that `put` never waits for the network.
            if time.monotonic() - self._accepted_at >= _CHECK_SECONDS:
                self._is_down = self._destination.is_down(min(seconds_left, _CONNECT_SECONDS))
                if self._is_down:
                    self._warn_once("nothing is listening")
                    return
            check_at = time.monotonic() + _CHECK_SECONDS
        if timeout is None:
            self._warn_once("it does not answer")

    def _seconds_left(self, since: float, timeout: float | None) -> float:
        if timeout is not None:
            return since + timeout - time.monotonic()
        if self._is_stalled:
            return 0
        return max(since, self._accepted_at) + self._batching.export_timeout_seconds - time.monotonic()

    def _reset(self) -> None:
        """A forked child has none of its parent's threads, and must not share its connection or resend its queue."""
        self._changed = threading.Condition()
        self._queue: deque[Any] = deque()
        self._capacity = self._batching.queue_size
        self._thread: threading.Thread | None = None
        self._put_count = self._awaited_count = self._settled_count = 0
        """Counts of records: those put, those that a flush is waiting for, and those accepted or lost."""
        self._accepted_at = -math.inf
        self._is_down = self._is_stalled = self._has_lost = self._has_warned = False

    def _start(self) -> None:
        exporter = self._destination.make_exporter()
        for name in (type(exporter).__module__, "opentelemetry.exporter.otlp.proto.grpc.exporter"):
            # Ahead of the SDK's own filter, which drops repeats and would leave some failures unreported.
            logging.getLogger(name).filters.insert(0, self._filter_exporter_log)
        self._thread = threading.Thread(target=self._work, args=[exporter], name="turnscope-exporter", daemon=True)
        self._thread.start()

    def _work(self, exporter: Any) -> None:
        # Otherwise an instrumented HTTP client would make a span of every export.
        attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))
        while not self._is_closed:
            self._send(exporter, self._next_batch())
        exporter.shutdown()

    def _next_batch(self) -> list[Any]:
        delay_seconds, size = self._batching.delay_seconds, self._batching.batch_size
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            self._changed.wait_for(
                lambda: len(self._queue) >= size or self._settled_count < self._awaited_count or self._is_closed,
                delay_seconds,
            )
            return [self._queue.popleft() for _ in range(min(size, len(self._queue)))]

    def _send(self, exporter: Any, batch: list[Any]) -> None:
        for records in _split_by_size(batch):
            try:
                is_accepted = exporter.export(records).name == "SUCCESS"
            except Exception as error:
                is_accepted = False
                self._warn_once(repr(error))
            with self._changed:
                self._is_stalled = False
                self._capacity = self._batching.queue_size if is_accepted else min(self._capacity, _QUEUED_WHILE_DOWN)
                self._settle(len(records), is_accepted)
                self._changed.notify_all()

    def _settle(self, count: int, is_accepted: bool) -> None:
        self._settled_count += count
        if not is_accepted:
            self._has_lost = True
            return
        self._accepted_at, self._is_down = time.monotonic(), False
        if not self._queue:
            self._has_warned = False

    def _filter_exporter_log(self, record: logging.LogRecord) -> bool:
        """Replaces all that this sender's exporter logs with one warning. Other exporters' records pass."""
        if threading.current_thread() is not self._thread:
            return True
        self._warn_once(record.getMessage())
        return False

    def _warn_once(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            _log.warning(
                "Telemetry is not reaching %s. Is `turnscope` running there? (%s)", self._destination.address, cause
            )


def _split_by_size(batch: list[Any]) -> Iterator[list[Any]]:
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
