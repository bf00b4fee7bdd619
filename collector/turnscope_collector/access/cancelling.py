"""Turns an event into a call, for work that blocks and cannot watch the event itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from turnscope_schemas.errors import QueryError

_POLL_SECONDS = 0.05


def check(cancel: threading.Event | None) -> None:
    if cancel and cancel.is_set():
        raise QueryError("the query was cancelled")


@contextmanager
def interrupting(cancel: threading.Event | None, interrupt: Callable[[], object]) -> Iterator[None]:
    """While the block runs and `cancel` is set, keep calling `interrupt`: one call may come too early to count."""
    if cancel is None:
        yield
        return
    check(cancel)
    with polling(_POLL_SECONDS, lambda: cancel.is_set() and interrupt(), wait_for_last_call=True):
        try:
            yield
        except Exception:
            check(cancel)
            raise


@contextmanager
def polling(seconds: float, call: Callable[[], object], *, wait_for_last_call: bool = False) -> Iterator[None]:
    """While the block runs, `call` runs on another thread every so many seconds."""
    finished = threading.Event()

    def poll() -> None:
        while not finished.wait(seconds):
            call()

    thread = threading.Thread(target=poll, name="turnscope-poll", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        if wait_for_last_call:
            thread.join()
