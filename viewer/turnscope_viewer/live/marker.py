"""Shows a mark at once, and stores it in the background. Marks made meanwhile share the next commit."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from textual.app import App
from textual.worker import Worker

from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.marks.reading import Marks, load_marks
from turnscope_reader.marks.writing import Write, write_marks
from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import printable
from turnscope_viewer.live.scoped_reader import ScopedReader


class Marker:
    def __init__(self, app: App[Any], reader: Reader, write: Write, show: Callable[[Marks, bool], object]) -> None:
        """`show` is given all the marks, and whether some have just been stored."""
        self._app, self._reader, self._write, self._show = app, reader, write, show
        self._marks = Marks()
        self._unstored: list[tuple[Location, Change]] = []
        self._earlier: list[tuple[Location, Mark]] = []
        self._is_stale = self._has_warned = False
        self._as_of: str | None = None
        self._worker: Worker[None] | None = None
        self._writing = threading.Lock()

    def change(self, location: Location, change: Change) -> None:
        self._earlier.append((location, self._marks.at(location)))
        self._apply(location, change)

    def undo(self) -> bool:
        """False if there is no change left to undo."""
        if not self._earlier:
            return False
        location, mark = self._earlier.pop()
        self._apply(location, lambda _: mark)
        return True

    def reload(self, as_of: str | None = None) -> None:
        self._is_stale, self._as_of = True, as_of
        if self._worker is None or self._worker.is_finished:
            self._worker = self._app.run_worker(self._work, group="marks")

    def flush(self) -> None:
        """For after the app has stopped. A change that was already on its way does no harm when it is made twice."""
        self._store(self._unstored)

    def _apply(self, location: Location, change: Change) -> None:
        self._unstored.append((location, change))
        self._marks = self._marks.changed(location, change)
        self._show(self._marks, False)
        # Storing takes the interpreter's time, which the screen needs first.
        self._app.call_after_refresh(self.reload)

    async def _work(self) -> None:
        while self._is_stale:
            self._is_stale, changes = False, list(self._unstored)
            try:
                if (warning := await asyncio.to_thread(self._store, changes)) and not self._has_warned:
                    self._has_warned = True
                    self._app.notify(printable(warning), severity="warning", markup=False)
            except (TurnscopeError, OSError) as error:
                self._app.notify(printable(str(error)), title="The mark was not stored", severity="error", markup=False)
            del self._unstored[: len(changes)]
            try:
                reader = ScopedReader(self._reader, None, None if changes else self._as_of)
                self._marks = await asyncio.to_thread(load_marks, reader)
            except TurnscopeError:
                # The screen's own query fails too, and says why.
                continue
            for location, change in self._unstored:
                self._marks = self._marks.changed(location, change)
            self._show(self._marks, bool(changes))

    def _store(self, changes: list[tuple[Location, Change]]) -> str | None:
        with self._writing:
            return write_marks(self._reader, self._write, changes) if changes else None
