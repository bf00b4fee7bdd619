"""Lets a query wait for the stale traces to be derived, and stop waiting."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from turnscope_collector.store.ingest.deriver import Deriver, OnWriter
from turnscope_schemas.errors import QueryError

_POLL_SECONDS = 0.05


class CatchUp:
    """The work has a thread of its own and outlasts a query that gives up, so that a later query finds it done."""

    def __init__(self, deriver: Deriver, on_writer: OnWriter) -> None:
        self._deriver = deriver
        self._on_writer = on_writer
        self._running = threading.Lock()

    def run(self, cancel: threading.Event | None) -> None:
        _acquire(self._running, cancel)
        done: Future[None] = Future()
        threading.Thread(target=self._work, args=[done], name="turnscope-catch-up", daemon=True).start()
        while not wait([done], _POLL_SECONDS).done:
            _check(cancel)
        done.result()

    def _work(self, done: Future[None]) -> None:
        try:
            self._deriver.derive_all(self._on_writer)
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)
        finally:
            self._running.release()


@contextmanager
def holding(lock: threading.Lock, cancel: threading.Event | None) -> Iterator[None]:
    _acquire(lock, cancel)
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: threading.Lock, cancel: threading.Event | None) -> None:
    while not lock.acquire(timeout=_POLL_SECONDS):
        _check(cancel)


def _check(cancel: threading.Event | None) -> None:
    if cancel and cancel.is_set():
        raise QueryError("the query was cancelled while the newest turns were being derived")
