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
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_POLL_SECONDS):
            if cancel.is_set():
                interrupt()

    watcher = threading.Thread(target=watch, name="turnscope-cancel", daemon=True)
    watcher.start()
    try:
        yield
    except Exception:
        check(cancel)
        raise
    finally:
        finished.set()
        watcher.join()
