"""Keeps a receiver's database within an age and a size, for `serve --retention` and `--max-size`."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from turnscope_collector.store.maintenance import pruning, space
from turnscope_collector.store.maintenance.tasks import Amount, Size
from turnscope_collector.store.store import Store
from turnscope_schemas.quantities import ago, parse_duration, parse_size
from turnscope_schemas.text import one_line

__all__ = ["keeping", "parse_duration", "parse_size"]

_SIZE_CHECK_SECONDS = 0.5
_STUCK_SECONDS = 2
_AGE_CHECK_SECONDS = 2
# Looking for old data takes longer as the database grows, and gets no more than this share of the time.
_AGE_CHECK_SHARE = 0.03
_LONGEST_REST_SECONDS = 600

# Of the limit: what trimming aims for, and how long the write-ahead log may get.
_LOW_WATER = 0.75
_WAL_SHARE = 0.25
_LONGEST_QUERY_SECONDS = 30

_FULL = "the database has reached --max-size, and all of it is waiting to be shipped to ClickHouse"

_log = logging.getLogger(__name__)


@contextmanager
def keeping(store: Store, older_than: timedelta | None, max_bytes: int | None) -> Iterator[None]:
    """Drop the oldest data, in the background, while the block runs."""
    stopped = threading.Event()
    chores: list[Callable[[], float]] = []
    if older_than is not None:
        chores.append(AgeLimit(store, older_than, stopped).enforce)
    if max_bytes is not None:
        chores.append(SizeLimit(store, max_bytes, stopped).enforce)
    threads = [threading.Thread(target=_repeat, args=(chore, stopped), name="turnscope-retention") for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopped.set()
        for thread in threads:
            thread.join()


class AgeLimit:
    def __init__(self, store: Store, older_than: timedelta, stopped: threading.Event) -> None:
        self._stopped = stopped
        self._store = store
        self._older_than = older_than

    def enforce(self) -> float:
        """Returns the seconds until this is due again."""
        started = time.monotonic()
        pruning.trim_by_age(self._store, ago(self._older_than), self._stopped)
        return min(max((time.monotonic() - started) / _AGE_CHECK_SHARE, _AGE_CHECK_SECONDS), _LONGEST_REST_SECONDS)


class SizeLimit:
    def __init__(self, store: Store, max_bytes: int, stopped: threading.Event | None = None) -> None:
        self._stopped = stopped
        self._store = store
        self._max_bytes = max_bytes
        self._patient_until = 0.0

    def enforce(self) -> float:
        """Returns the seconds until this is due again. While nothing can be dropped, senders are told to wait."""
        is_stuck = self._trim()
        has_backlog = is_stuck and self._store.run(lambda tables: tables.select("FROM meta.outbox LIMIT 1"))
        self._store.refusal = _FULL if has_backlog else None
        return _STUCK_SECONDS if is_stuck else _SIZE_CHECK_SECONDS

    def _trim(self) -> bool:
        """Whether the data is over the limit, and none of it may go."""
        store, size = self._store, self._size()
        if size.wal_bytes > self._max_bytes * _WAL_SHARE or size.used_bytes > self._max_bytes:
            store.run(space.checkpoint)
        if self._size().used_bytes <= self._max_bytes:
            return False
        # While a query holds on to what was dropped last, the size says nothing of what is left.
        if time.monotonic() < self._patient_until and store.run(space.is_cluttered):
            return False
        space.reclaim(store)
        if (used := self._size().used_bytes) > self._max_bytes:
            if pruning.trim_by_share(store, 1 - self._max_bytes * _LOW_WATER / used, self._stopped) == Amount():
                return True
            space.reclaim(store)
        self._patient_until = time.monotonic() + _LONGEST_QUERY_SECONDS
        return False

    def _size(self) -> Size:
        return self._store.run(lambda tables: space.measure(tables, self._store.path))


def _repeat(chore: Callable[[], float], stopped: threading.Event) -> None:
    rest, complaint = 0.0, None
    while not stopped.wait(rest):
        try:
            rest, complaint = chore(), None
        except Exception as error:
            # A full disk, say. It may pass, and dropping old data is then all the more needed.
            if str(error) != complaint:
                _log.warning("Old data could not be dropped: %s", one_line(str(error)))
            rest, complaint = _AGE_CHECK_SECONDS, str(error)
