"""Empties a store's outbox into ClickHouse, in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter

from turnscope_collector.clickhouse.counters import checked_counters
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipper import TRACES_A_BATCH, Shipper
from turnscope_collector.clickhouse.tombstones import delete_traces
from turnscope_collector.store import outbox
from turnscope_collector.store.shipped_rows import first_batch
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.errors import QueryError, TurnscopeError, UnavailableError
from turnscope_schemas.text import one_line

# ClickHouse makes a part of every insert, and asks for about one a second.
_PAUSE_SECONDS = 1.0
_RETRY_SECONDS = 2.0
_SHUTDOWN_SECONDS = 5.0

_log = logging.getLogger(__name__)


@contextmanager
def shipping(store: Store, url: str) -> Iterator[None]:
    """Ship all that the store has not shipped yet, and all that it is given while the block runs."""
    stopping, giving_up = threading.Event(), threading.Event()
    session = Session(url, giving_up)
    store.run(lambda tables: outbox.attach(tables, session.server.url))
    thread = threading.Thread(target=OutboxWorker(store, session).run, args=[stopping], name="turnscope-shipping")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_SHUTDOWN_SECONDS)
        giving_up.set()
        thread.join()


def ship_whole(store: Store, url: str, report: Callable[[int, int], None] = lambda done, total: None) -> int:
    """Ship every trace now, without the outbox. Returns how many there are."""
    session = Session(url)
    checked_counters(session)
    shipper = Shipper(session, store.run(outbox.source_id))
    keys, done = store.run(outbox.all_trace_keys), 0
    while done < len(keys):
        with store.connect() as connection:
            connection.begin()
            shipper.ship(connection, batch := first_batch(connection, keys[done : done + TRACES_A_BATCH]))
        report(done := done + len(batch), len(keys))
    return len(keys)


class OutboxWorker:
    """A trace leaves the outbox only after ClickHouse has acknowledged all of it."""

    def __init__(self, store: Store, session: Session) -> None:
        self._store = store
        self._session = session
        self._shipper = Shipper(session, store.run(outbox.source_id))
        self._most_traces = TRACES_A_BATCH
        self._error = ""

    def run(self, stopping: threading.Event) -> None:
        has_connected = False
        while True:
            is_last_round = stopping.is_set()
            try:
                # A wrong address should not wait for the first span to be noticed.
                has_connected = has_connected or bool(checked_counters(self._session))
                while self.ship_a_batch():
                    self._most_traces = min(2 * self._most_traces, TRACES_A_BATCH)
                    self._report_error("")
                self._report_error("")
            except Exception as error:
                if stopping.is_set() and isinstance(error, QueryError):
                    return
                if not isinstance(error, TurnscopeError):
                    _log.error("Shipping failed", exc_info=error)
                if not isinstance(error, UnavailableError):
                    # The batch may have been too large for either side's memory.
                    self._most_traces = max(self._most_traces // 2, 1)
                self._report_error(
                    str(error) if isinstance(error, TurnscopeError) else f"{type(error).__name__}: {error}"
                )
            if is_last_round:
                return
            stopping.wait(_RETRY_SECONDS if self._error else _PAUSE_SECONDS)

    def ship_a_batch(self) -> bool:
        """Returns whether so many traces were waiting that the next batch should follow without a pause."""
        with self._store.connect() as connection:
            connection.begin()
            waiting = outbox.oldest(Tables(connection), self._most_traces)
            if deleted := [each.trace_id for each in waiting if each.is_deleted and each.trace_id]:
                delete_traces(self._session, deleted)
            put_off: set[int] = set()
            if kept := [each.trace_key for each in sorted(waiting, key=attrgetter("version")) if not each.is_deleted]:
                self._shipper.ship(connection, batch := first_batch(connection, kept))
                put_off.update(kept[len(batch) :])
        if shipped := [each for each in waiting if each.trace_key not in put_off]:
            self._store.run(lambda tables: outbox.acknowledge(tables, shipped))
        return bool(put_off) or len(waiting) > self._most_traces // 2

    def _report_error(self, error: str) -> None:
        if error == self._error:
            return
        if error:
            _log.warning("Not shipping, and keeping what arrives: %s", one_line(error))
        else:
            _log.warning("Shipping to %s again", self._session.server.url)
        # A full disk refuses this too.
        with suppress(TurnscopeError):
            self._store.run(lambda tables: outbox.set_error(tables, error))
        self._error = error
