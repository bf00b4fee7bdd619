"""Notices that the open database is no longer the file at its path.

DuckDB goes on writing to a file that was removed, moved or replaced, where nobody would find the data again.
"""

import os
import shutil
from pathlib import Path

from turnscope_schemas.errors import UnavailableError

# Where DuckDB's main header holds the random identifier that it gives each new database.
_ID_OFFSET, _ID_BYTES = 124, 16


class FileGuard:
    """Close it after the database: closing any descriptor of the file drops DuckDB's lock on it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._id = b""
        self._change: str | None = None

    def start(self) -> None:
        # Windows does not let an open database be opened again, or removed.
        if os.name == "posix":
            self._descriptor = os.open(self._path, os.O_RDONLY)
            self._id = os.pread(self._descriptor, _ID_BYTES, _ID_OFFSET)

    def problem(self) -> str | None:
        """It stays even if the file is put back, because the write-ahead log may no longer be the file's own."""
        self._change = self._change or self._find_change()
        return self._change and (
            f"{self._path} was {self._change} while turnscope had it open, so nothing more is stored or read; "
            "start turnscope again"
        )

    def check(self) -> None:
        if problem := self.problem():
            raise UnavailableError(problem)

    def is_overwritten(self) -> bool:
        """As by `cp`, which keeps the file and changes its bytes."""
        return self._descriptor is not None and os.pread(self._descriptor, _ID_BYTES, _ID_OFFSET) != self._id

    def free_bytes(self) -> int:
        """On its disk; 0 if that cannot be told."""
        try:
            return shutil.disk_usage(self._path.parent).free
        except OSError:
            return 0

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _find_change(self) -> str | None:
        if self._descriptor is None:
            return None
        try:
            is_same_file = os.path.samestat(self._path.stat(), os.fstat(self._descriptor))
            return None if is_same_file and not self.is_overwritten() else "replaced"
        except (FileNotFoundError, NotADirectoryError):
            return "removed or moved"
        except OSError:
            return None  # A failing disk is for the write itself to report.
