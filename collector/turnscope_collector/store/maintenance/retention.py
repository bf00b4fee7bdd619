"""Keeps a receiver's database within an age and a size, for `serve --retention` and `--max-size`."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from turnscope_collector import error_log
from turnscope_collector.store import outbox
from turnscope_collector.store.maintenance import pruning, space
from turnscope_collector.store.maintenance.tasks import Counts, Size
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.format import read_setting, write_setting
from turnscope_schemas.quantities import ago
from turnscope_schemas.text import one_line

_SIZE_CHECK_SECONDS = 0.5
_STUCK_SECONDS = 2
_AGE_CHECK_SECONDS = 2
# Looking for old data takes longer as the database grows, and gets no more than this share of the time.
_AGE_CHECK_SHARE = 0.03
_LONGEST_REST_SECONDS = 600
# A conversation that goes on keeps its turns for this many times the age. One that never ends would keep them for ever.
_CONTINUED_AGES = 2

# Of the limit: what trimming aims for, and how long the write-ahead log may get.
_LOW_WATER = 0.75
_WAL_SHARE = 0.25
_LONGEST_QUERY_SECONDS = 30

_FULL = "the database has reached --max-size, and all of it is waiting to be shipped to ClickHouse"

_CUT = (
    "%s dropped the oldest turns (%d) of a conversation that has gone on, and will do so again. "
    "If unrelated turns share one conversation id, give each conversation its own."
)
_CUT_TURNS_SETTING = "cut_turns"

_log = logging.getLogger(__name__)


@contextmanager
def enforcing_limits(store: Store, older_than: timedelta | None, max_bytes: int | None) -> Iterator[None]:
    """Drop the oldest data, in the background, while the block runs."""
    stop = threading.Event()
    checks: list[Callable[[], float]] = []
    if older_than is not None:
        checks.append(AgeLimit(store, older_than, stop).enforce)
    if max_bytes is not None:
        checks.append(SizeLimit(store, max_bytes, stop).enforce)
    threads = [threading.Thread(target=_repeat, args=(check, stop), name="turnscope-retention") for check in checks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def count_cut_turns(tables: Tables) -> int:
    return int(read_setting(tables.connection, _CUT_TURNS_SETTING) or 0)


class _Limit:
    def __init__(self, store: Store, option: str, stop: threading.Event | None) -> None:
        self._store = store
        self._option = option
        self._stop = stop
        self._has_warned = False

    def _report(self, dropped: Counts) -> None:
        """Warns the first time that a conversation loses its oldest turns, and counts them for `status`."""

        def count(tables: Tables) -> None:
            write_setting(tables.connection, _CUT_TURNS_SETTING, str(count_cut_turns(tables) + dropped.cut_turns))

        if dropped.cut_turns:
            if not self._has_warned:
                _log.warning(_CUT, self._option, dropped.cut_turns)
            self._has_warned = True
            self._store.run(count)


class AgeLimit(_Limit):
    def __init__(self, store: Store, older_than: timedelta, stop: threading.Event | None = None) -> None:
        super().__init__(store, "--retention", stop)
        self._older_than = older_than

    def enforce(self) -> float:
        """Returns the seconds until this is due again."""
        started = time.monotonic()
        for ages, by_turn in ((1, False), (_CONTINUED_AGES, True)):
            self._report(pruning.trim_by_age(self._store, ago(self._older_than * ages), by_turn, self._stop))
        return min(max((time.monotonic() - started) / _AGE_CHECK_SHARE, _AGE_CHECK_SECONDS), _LONGEST_REST_SECONDS)


class SizeLimit(_Limit):
    def __init__(self, store: Store, max_bytes: int, stop: threading.Event | None = None) -> None:
        super().__init__(store, "--max-size", stop)
        self._max_bytes = max_bytes
        self._wait_for_queries_until = 0.0

    def enforce(self) -> float:
        """Returns the seconds until this is due again. While nothing can be dropped, senders are told to wait."""
        is_stuck = self._trim()
        has_backlog = is_stuck and self._store.run(outbox.count_waiting)
        self._store.refusal = _FULL if has_backlog else None
        return _STUCK_SECONDS if is_stuck else _SIZE_CHECK_SECONDS

    def _trim(self) -> bool:
        """Whether the data is over the limit, and none of it may go."""
        store, size = self._store, self._size()
        if size.wal_bytes > self._max_bytes * _WAL_SHARE or size.used_bytes > self._max_bytes:
            store.run(space.checkpoint)
        if self._size().used_bytes <= self._max_bytes:
            return False
        # Rows that a running query can still see keep their blocks, so the size would overstate what is left.
        if time.monotonic() < self._wait_for_queries_until and store.run(space.holds_deleted_facts):
            return False
        space.reclaim(store)
        if (used := self._size().used_bytes) > self._max_bytes:
            dropped = pruning.trim_by_share(store, 1 - self._max_bytes * _LOW_WATER / used, self._stop)
            if dropped == Counts():
                return True
            self._report(dropped)
            space.reclaim(store)
        self._wait_for_queries_until = time.monotonic() + _LONGEST_QUERY_SECONDS
        return False

    def _size(self) -> Size:
        return self._store.run(lambda tables: space.measure(tables, self._store.path))


def _repeat(check: Callable[[], float], stop: threading.Event) -> None:
    rest, last_error = 0.0, None
    while not stop.wait(rest):
        try:
            rest, last_error = check(), None
        except Exception as error:
            # A full disk, say. It may pass, and dropping old data is then all the more needed.
            if str(error) != last_error:
                see_log = "" if isinstance(error, TurnscopeError) else error_log.record(error)
                _log.warning("Old data could not be dropped: %s%s", one_line(str(error)), see_log)
            rest, last_error = _AGE_CHECK_SECONDS, str(error)
