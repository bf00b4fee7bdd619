"""A small rotating log of internal errors, for bug reports.

It takes every record of the collector's loggers that has `exc_info`. An exception's message or a record's arguments
can quote telemetry, so neither is written: only the types of the exceptions, and where in the code they happened.
"""

import logging
import os
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

_MAX_BYTES = 256 * 2**10
# The lines, or starts of lines, that Python itself writes when a process crashes.
_CRASH_OUTPUT = re.compile(
    r' {2}File "[^"]+\.py", line \d+,? in [\w<>]+$|[\w.]+(Error|Exception)\b|Fatal Python error: [\w -]+'
)

_log = logging.getLogger("turnscope_collector")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """The file is made at the first error."""
    handler = _Handler(path, maxBytes=_MAX_BYTES, backupCount=1, delay=True)
    handler.addFilter(lambda record: bool(record.exc_info) or hasattr(record, "crash_output"))
    handler.setFormatter(_Formatter())
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        handler.close()


def current_path() -> Path | None:
    return next((Path(each.baseFilename) for each in _log.handlers if isinstance(each, _Handler)), None)


def record(error: BaseException) -> str:
    """Logs the error. Returns words that name the log, for the end of the message that the user sees."""
    _log.error("An internal error", exc_info=error, stacklevel=2)
    return see_log()


def record_crash(exit_code: int | None, stderr: str) -> str:
    """The same for a child process that ended by itself."""
    lines = [found[0] for line in stderr.splitlines() if (found := _CRASH_OUTPUT.match(line))]
    output = "\n".join([f"A child process ended with code {exit_code}", *lines])
    _log.error("A child process ended with code %s", exit_code, extra={"crash_output": output}, stacklevel=2)
    return see_log()


def see_log() -> str:
    return f" (see {path})" if (path := current_path()) else ""


class _Handler(RotatingFileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        # Worker processes write to the same file, and any of them may rotate it.
        stream, self.stream = self.stream, None
        if stream:
            # On a full disk, closing tries the write again.
            with suppress(OSError):
                stream.close()

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk, the default would print the record and its exception's message."""

    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="replace")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = time.strftime("%Y-%m-%d %H:%M:%S%z", time.localtime(record.created))
        heading = f"{when} process {record.process}, in {record.module}.{record.funcName}"
        details = _traceback_lines(record.exc_info[1]) if record.exc_info else [getattr(record, "crash_output", "")]
        return "\n".join([heading, *details, ""])


def _traceback_lines(error: BaseException | None) -> Iterator[str]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        yield f"{'caused by ' if seen else ''}{type(error).__module__}.{type(error).__qualname__}"
        for frame in traceback.extract_tb(error.__traceback__, limit=-40):
            yield f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
        seen.add(id(error))
        error = error.__cause__ or error.__context__
