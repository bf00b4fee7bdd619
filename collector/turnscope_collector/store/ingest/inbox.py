"""Small requests that are on disk, and not yet in the tables of facts.

Adding to those takes five statements, however few the spans, and each costs as much as reading several spans. So a
small request is committed as one row of `meta.inbox`, and many are then moved to the tables together.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import pyarrow as pa

from turnscope_collector.store.ingest.packed import Packed, Request

if TYPE_CHECKING:
    from turnscope_collector.store.tables import Tables

_LONGEST_WAIT_SECONDS = 3
_MOST_RECORDS = 1000
_MOST_BYTES = 8 * 2**20
_SIZE_BYTES = 4
_CODEC = pa.Codec("zstd")


class Entry(NamedTuple):
    request: Request
    stored: bytes
    size: int

    @classmethod
    def of(cls, request: Request) -> Entry:
        data = msgspec.msgpack.encode(request.packed)
        return cls(request, len(data).to_bytes(_SIZE_BYTES) + _CODEC.compress(data, asbytes=True), len(data))

    @classmethod
    def read(cls, stored: bytes) -> Entry:
        size = int.from_bytes(stored[:_SIZE_BYTES])
        data = _CODEC.decompress(stored[_SIZE_BYTES:], size, asbytes=True)
        return cls(Request(msgspec.msgpack.decode(data, type=Packed), {}, []), stored, size)


class Inbox:
    """The table is read only at the start. A row that is not among the `entries` was never acknowledged."""

    def __init__(self, tables: Tables) -> None:
        self.entries = [Entry.read(stored) for (stored,) in tables.select("FROM meta.inbox ORDER BY rowid")]
        self.set_aside: list[Entry] = []
        """Those that a bug kept out of the tables. They stay on disk, and are tried again at the next start."""
        self._due_at = 0.0
        self._records = self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._records >= _MOST_RECORDS or self._bytes >= _MOST_BYTES

    def seconds_left(self) -> float | None:
        """Until it should be emptied, if it holds anything."""
        return max(self._due_at - time.monotonic(), 0) if self.entries else None

    def postpone(self) -> None:
        self._due_at = time.monotonic() + _LONGEST_WAIT_SECONDS

    def add(self, tables: Tables, entries: Sequence[Entry]) -> None:
        _insert(tables, entries)
        if not self.entries:
            self.postpone()
        self.entries += entries
        self._records += sum([len(each.request.packed.spans) + len(each.request.packed.logs) for each in entries])
        self._bytes += sum([each.size for each in entries])
        if self.is_full:
            self._due_at = 0

    def erase(self, tables: Tables) -> None:
        """Call this in the transaction that stores the last entry, and `forget` once that has committed."""
        # Rows that were only deleted would be written to the file at the next checkpoint.
        tables.execute("CREATE OR REPLACE TABLE meta.inbox (request BLOB NOT NULL)")
        if self.set_aside:
            _insert(tables, self.set_aside)

    def forget(self) -> None:
        self.entries, self._records, self._bytes = [], 0, 0


def _insert(tables: Tables, entries: Sequence[Entry]) -> None:
    rows = ", ".join(["(?)"] * len(entries))
    tables.execute(f"INSERT INTO meta.inbox VALUES {rows}", [each.stored for each in entries])
