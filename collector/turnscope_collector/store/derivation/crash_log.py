"""Counts how often the process died while it was deriving each trace, so that no trace can cause a crash loop.

The counts are in a file beside the database, which exists only while something is being derived. It is not synced: what
a process wrote outlives the process, and a power cut is no trace's fault.
"""

import os
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec


class CrashLog:
    def __init__(self, database: Path) -> None:
        self._file = Path(f"{database}.deriving")
        self._lock = threading.Lock()
        self._running: set[int] = set()
        self._is_closed = False
        self.crashes: Counter[int] = Counter()
        """By trace key."""
        with suppress(OSError, ValueError):
            self.crashes.update(msgspec.json.decode(self._file.read_bytes(), type=dict[int, int]))

    @contextmanager
    def attempt(self, trace_keys: Collection[int]) -> Iterator[None]:
        """If the process dies in the block, the next one finds a crash counted against each of these traces."""
        with self._lock:
            self._running.update(trace_keys)
            self._save()
        try:
            yield
        finally:
            with self._lock:
                self._running.difference_update(trace_keys)
                for key in trace_keys:
                    del self.crashes[key]
                self._save()

    def close(self) -> None:
        """An attempt that an orderly shutdown cuts short is no crash."""
        with self._lock:
            self._running.clear()
            self._save()
            self._is_closed = True

    def _save(self) -> None:
        if self._is_closed:
            return
        # On a full disk, deriving goes ahead without this protection.
        with suppress(OSError):
            if counts := self.crashes + Counter(self._running):
                with os.fdopen(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                    file.write(msgspec.json.encode(dict(counts)))
            else:
                self._file.unlink()
