"""Shares one opening of a database among a burst of queries. Opening it takes longer than most of them."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from turnscope_collector.access import cancelling
from turnscope_collector.access.ownership import Ownership

if TYPE_CHECKING:
    import pyarrow as pa

    from turnscope_collector.store.database import Database

_POLL_SECONDS = 0.05


class SharedFile(Ownership):
    """Once taken, it belongs to every thread that is in a `sharing` block, until the last of them leaves."""

    def __init__(self, database: Path) -> None:
        super().__init__(database)
        self._counting, self._opening = threading.Lock(), threading.Lock()
        self._sharers, self._is_held = 0, False
        self._opened: Database | None = None

    @contextmanager
    def sharing(self) -> Iterator[None]:
        with self._counting:
            self._sharers += 1
        try:
            yield
        finally:
            with self._counting:
                self._sharers -= 1
                if self._is_held and not self._sharers:
                    self._close()

    def try_acquire(self) -> bool:
        with self._counting:
            self._is_held = self._is_held or super().try_acquire()
            return self._is_held

    def release(self) -> None:
        """Left to the end of the last `sharing` block."""

    def sql(self, query: str, params: Sequence[object], cancel: threading.Event | None) -> pa.Table:
        """Only while it is held."""
        # Loading DuckDB takes longer than a whole query through a receiver.
        from turnscope_collector.access.local import open_if_ready, query_after_work, query_open

        while not self._opening.acquire(timeout=_POLL_SECONDS):
            cancelling.check(cancel)
        try:
            self._opened = opened = self._opened or open_if_ready(self.database)
            if not opened:
                return query_after_work(self.database, query, params, cancel)
        finally:
            self._opening.release()
        return query_open(opened, query, params, cancel)

    def _close(self) -> None:
        opened, self._opened, self._is_held = self._opened, None, False
        try:
            if opened:
                opened.close()
        finally:
            super().release()
