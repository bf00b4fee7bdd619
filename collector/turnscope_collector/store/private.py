"""Keeps the database's files to their user.

DuckDB makes a new log after each checkpoint, and temporary files whenever it likes, and takes no mode for them. Only
the umask covers a file from its first moment. It belongs to the whole process, so a program that only reads never
sets it.
"""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO

_lock = threading.Lock()
_earlier_masks: list[int] = []


@contextmanager
def private_umask() -> Iterator[None]:
    """Blocks may overlap in any order. The last one to end restores the process's own mask."""
    with _lock:
        _earlier_masks.append(os.umask(_OTHERS))
    try:
        yield
    finally:
        with _lock:
            os.umask(_earlier_masks.pop())


def make_private(database: Path) -> None:
    """For files that came from elsewhere. It must not open them, which would drop DuckDB's lock."""
    for file in (database, Path(f"{database}.wal"), Path(f"{database}.tmp")):
        with suppress(OSError):
            if (mode := file.stat().st_mode) & _OTHERS:
                file.chmod(stat.S_IMODE(mode) & ~_OTHERS)
