"""Runs a query off the UI thread and shows its result, unless a newer query has been started."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar, cast

from textual.widget import Widget
from textual.worker import Worker

from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.reader import Reader, kept_open
from turnscope_viewer.live.scoped_reader import ScopedReader
from turnscope_viewer.live.state import AppState
from turnscope_viewer.messages import ShowError

Result = TypeVar("Result")

_BUSY_SECONDS = 1.5


class Fetch(Generic[Result]):
    def __init__(
        self,
        owner: Widget,
        show: Callable[[Result], object],
        fail: Callable[[TurnscopeError], object] | None = None,
        *,
        may_lag: bool = False,
        can_wait: bool = False,
    ) -> None:
        """One that `may_lag` is run again at each new revision, so it does not wait for what came after the last.

        Under steady traffic, each of a screen's queries would otherwise have the receiver derive a few more turns.
        One that `can_wait` also sits out a revision or two then.
        """
        self._may_lag, self._can_wait = may_lag, can_wait
        self._owner = owner
        self._show = show
        self._fail = fail
        self._load: Callable[[Reader], Result] | None = None
        self._worker: Worker[None] | None = None
        self._is_stale = False

    @property
    def is_running(self) -> bool:
        return self._worker is not None and not (self._worker.is_finished or self._worker.is_cancelled)

    def start(self, load: Callable[[Reader], Result], *, is_refresh: bool = False) -> None:
        self.cancel()
        self._load = load
        self._worker = self._owner.run_worker(partial(self._run, is_refresh), group="fetch")

    def again(self) -> None:
        """The data has changed. A query that is running finishes first, or steady traffic would starve the screen."""
        if self.is_running:
            self._is_stale = True
        elif self._load:
            self.start(self._load, is_refresh=True)

    def cancel(self) -> None:
        if self._worker:
            self._worker.cancel()
        self._load = self._worker = None

    async def _run(self, is_refresh: bool) -> None:
        app = cast(AppState, self._owner.app)
        cancel = threading.Event()
        try:
            while load := self._load:
                if is_refresh and self._can_wait and app.connection.is_busy:
                    await asyncio.sleep(_BUSY_SECONDS)
                self._is_stale, is_refresh, started = False, True, time.monotonic()
                as_of = app.connection.revision if self._may_lag else None
                result = await asyncio.to_thread(_attempt, load, app.reader, cancel, as_of)
                # A screen loses its widgets a moment before its workers are cancelled.
                if not (app.is_running and self._owner.screen in app.screen_stack):
                    return
                if not isinstance(result, TurnscopeError):
                    self._show(result)
                elif self._fail:
                    self._fail(result)
                else:
                    self._owner.post_message(ShowError(result))
                if not self._is_stale:
                    return
                # Wait as long as the query took, so that the viewer takes at most half of the receiver's time.
                await asyncio.sleep(time.monotonic() - started)
        finally:
            cancel.set()


def _attempt(
    load: Callable[[Reader], Result], reader: Reader, cancel: threading.Event, as_of: str | None
) -> Result | TurnscopeError:
    """Rows that cannot be read cost one screen, not the whole viewer."""
    try:
        with kept_open(reader):
            return load(ScopedReader(reader, cancel, as_of))
    except TurnscopeError as error:
        return error
    except Exception as error:
        return TurnscopeError(f"this could not be read ({type(error).__name__}: {error})")
