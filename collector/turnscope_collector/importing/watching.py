"""Follows session files as they grow, by looking at their sizes. That works on every file system."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from turnscope_collector import error_log
from turnscope_collector.importing.job import Import
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sources import Source, find_session_files, session_source
from turnscope_collector.privacy.options import Privacy
from turnscope_schemas.errors import TurnscopeError, UnavailableError

Report = Callable[[Import | TurnscopeError], None]

_PAUSE_SECONDS = 0.3
# With thousands of files, looking takes a tenth of the time at most.
_PAUSE_FACTOR = 9
_RETRY_SECONDS = 5

_log = logging.getLogger(__name__)


class Watch:
    def __init__(self, paths: Sequence[Path], database: Path, privacy: Privacy) -> None:
        self._paths = paths
        self._database = database
        self._privacy = privacy
        self._cursors = Cursors(database)
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._pause = _PAUSE_SECONDS

    def run(self, stopping: threading.Event, report: Report) -> None:
        """Until it is stopped. A database that cannot be written just now is tried again."""
        while not stopping.is_set():
            try:
                if job := self.scan(stopping):
                    report(job)
            except Exception as error:
                self._stamps.clear()
                self._cursors.forget()
                report(error if isinstance(error, TurnscopeError) else _bug(error))
                self._pause = _RETRY_SECONDS
            stopping.wait(self._pause)

    def scan(self, stopping: threading.Event | None = None) -> Import | None:
        started = time.monotonic()
        changed = list(self._changed())
        self._pause = max(_PAUSE_SECONDS, min(_PAUSE_FACTOR * (time.monotonic() - started), 1))
        sources: list[Source] = [each for path in changed if (each := session_source(path, self._cursors))]
        if not sources:
            return None
        job = Import(sources, self._database, self._privacy, stopping=stopping)
        job.run()
        return job

    def _changed(self) -> Iterator[Path]:
        for path in find_session_files(self._paths):
            # An assistant deletes its old sessions.
            with suppress(OSError):
                status = path.stat()
                if self._stamps.get(path) != (stamp := (status.st_size, status.st_mtime_ns)):
                    self._stamps[path] = stamp
                    yield path


def _bug(error: Exception) -> TurnscopeError:
    return UnavailableError(f"watching met a bug: {type(error).__name__}: {error}{error_log.record(error)}")


def log_problems(outcome: Import | TurnscopeError) -> None:
    problems = (
        [outcome] if isinstance(outcome, TurnscopeError) else [c for s in outcome.sources for c in s.complaints()]
    )
    for problem in problems:
        _log.warning("Watching session files: %s", problem)


@contextmanager
def watching(watch: Watch, report: Report) -> Iterator[None]:
    """In the background, while the block runs."""
    stopping = threading.Event()
    thread = threading.Thread(target=watch.run, args=[stopping, report], name="turnscope-watch", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
