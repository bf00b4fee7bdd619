"""Empties a store's outbox into ClickHouse, in the background."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from turnscope_collector.clickhouse.counters import checked_marks
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipper import TRACES_A_BATCH, Shipper
from turnscope_collector.clickhouse.tombstones import forget_traces
from turnscope_collector.store import outbox
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.errors import QueryError, TurnscopeError, UnavailableError
from turnscope_schemas.format import read_setting, write_setting
from turnscope_schemas.text import one_line

ERROR_SETTING = "shipping_error"

# ClickHouse makes a part of every insert, and asks for about one a second.
_PAUSE_SECONDS = 1.0
_RETRY_SECONDS = 2.0
_LAST_CALL_SECONDS = 5.0

_WAITING = """
    SELECT trace_key, trace_id, max(version), any_value(digest) IS NULL AS is_deleted
    FROM meta.outbox LEFT JOIN facts.traces USING (trace_key, trace_id)
    WHERE trace_key IN (SELECT trace_key FROM meta.outbox ORDER BY version, trace_key LIMIT ?)
    GROUP BY trace_key, trace_id"""

_log = logging.getLogger(__name__)


@contextmanager
def shipping(store: Store, url: str) -> Iterator[None]:
    """Ship all that the store has not shipped yet, and all that it is given while the block runs."""
    stopping, giving_up = threading.Event(), threading.Event()
    session = Session(url, giving_up)
    store.run(lambda tables: attach(tables, session.server.url))
    thread = threading.Thread(target=Courier(store, session).run, args=[stopping], name="turnscope-shipping")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_LAST_CALL_SECONDS)
        giving_up.set()
        thread.join()


def ship_whole(store: Store, url: str, report: Callable[[int, int], None] = lambda done, total: None) -> int:
    """Ship every trace now, without the outbox. Returns how many there are."""
    session = Session(url)
    checked_marks(session)
    shipper = Shipper(session, store.run(_source))
    with store.connect() as connection:
        connection.begin()
        keys = [key for (key,) in connection.execute("SELECT trace_key FROM facts.traces ORDER BY 1").fetchall()]
        for start in range(0, len(keys), TRACES_A_BATCH):
            shipper.ship(connection, keys[start : start + TRACES_A_BATCH])
            report(min(start + TRACES_A_BATCH, len(keys)), len(keys))
    return len(keys)


def detach(tables: Tables) -> int:
    """Stop noting changes. Returns how many traces were still waiting."""
    with tables.transaction():
        [(waiting,)] = tables.select("SELECT count(DISTINCT trace_key) FROM meta.outbox")
        tables.execute("DELETE FROM meta.outbox")
        for name in (outbox.SETTING, ERROR_SETTING):
            write_setting(tables.connection, name, "")
    return int(waiting)


def attach(tables: Tables, url: str) -> None:
    with tables.transaction():
        if not read_setting(tables.connection, outbox.SETTING):
            tables.execute("INSERT INTO meta.outbox SELECT 0, trace_key, trace_id FROM facts.traces")
        write_setting(tables.connection, outbox.SETTING, url)
        write_setting(tables.connection, ERROR_SETTING, "")


def _source(tables: Tables) -> int:
    if not (source := read_setting(tables.connection, "shipping_source")):
        write_setting(tables.connection, "shipping_source", source := str(secrets.randbits(63)))
    return int(source)


class Courier:
    """A trace leaves the outbox only after ClickHouse has acknowledged all of it."""

    def __init__(self, store: Store, session: Session) -> None:
        self._store = store
        self._session = session
        self._shipper = Shipper(session, store.run(_source))
        self._most_traces = TRACES_A_BATCH
        self._error = ""

    def run(self, stopping: threading.Event) -> None:
        is_in_touch = False
        while True:
            is_last_round = stopping.is_set()
            try:
                # A wrong address should not wait for the first span to be noticed.
                is_in_touch = is_in_touch or bool(checked_marks(self._session))
                while self.ship_a_batch() > self._most_traces // 2:
                    self._most_traces = min(2 * self._most_traces, TRACES_A_BATCH)
                    self._note("")
                self._note("")
            except Exception as error:
                if stopping.is_set() and isinstance(error, QueryError):
                    return
                _log.debug("Shipping failed", exc_info=True)
                if not isinstance(error, UnavailableError):
                    # The batch may have been too large for either side's memory.
                    self._most_traces = max(self._most_traces // 2, 1)
                self._note(str(error) if isinstance(error, TurnscopeError) else f"{type(error).__name__}: {error}")
            if is_last_round:
                return
            stopping.wait(_RETRY_SECONDS if self._error else _PAUSE_SECONDS)

    def ship_a_batch(self) -> int:
        """Returns how many traces it held."""
        with self._store.connect() as connection:
            connection.begin()
            waiting = connection.execute(_WAITING, [self._most_traces]).fetchall()
            if deleted := [trace_id for _, trace_id, _, is_deleted in waiting if is_deleted and trace_id]:
                forget_traces(self._session, deleted)
            if kept := [key for key, _, _, is_deleted in waiting if not is_deleted]:
                self._shipper.ship(connection, kept)
        if waiting:
            keys, _, versions, _ = zip(*waiting, strict=True)
            done = f"DELETE FROM meta.outbox WHERE version <= {max(versions)} AND trace_key {among(keys)}"
            self._store.run(lambda tables: tables.execute(done))
        return len(waiting)

    def _note(self, error: str) -> None:
        if error == self._error:
            return
        if error:
            _log.warning("Not shipping, and keeping what arrives: %s", one_line(error))
        else:
            _log.warning("Shipping to %s again", self._session.server.url)
        # A full disk refuses this too.
        with suppress(TurnscopeError):
            self._store.run(lambda tables: write_setting(tables.connection, ERROR_SETTING, error))
        self._error = error
