"""What a command does when it stops on a bug."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_log_path

from turnscope.cli.output import tell
from turnscope_schemas.text import one_line


def report_bug(error: BaseException) -> None:
    log = log_bug(error)
    tell(f"turnscope: stopped on a bug: {type(error).__name__}: {one_line(str(error))[:300]} (see {log})")


def log_bug(error: BaseException) -> Path:
    """In the user's log folder, since the command may have had no database of its own."""
    from turnscope_collector import error_log

    path = user_log_path("turnscope", appauthor=False) / "turnscope.log"
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with error_log.writing_to(path):
        error_log.record(error)
    return path
