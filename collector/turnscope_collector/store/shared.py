"""The tables that keep each distinct thing once, and hand out a key for it."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from turnscope_collector.recent import Recent
from turnscope_collector.store.rows import Row
from turnscope_collector.store.tables import Tables, among

Thing = TypeVar("Thing")

_REMEMBERED = 50_000


class SharedTable(Generic[Thing]):
    """Remembers what the open transaction wrote, so it must be thrown away if that rolls back."""

    def __init__(self, tables: Tables, table: str, key_column: str, row: Callable[[int, int, Thing], Row]) -> None:
        self._tables = tables
        self._table = table
        self._key_column = key_column
        self._row = row
        self._recent: Recent[int, int] = Recent(_REMEMBERED)
        self._last_key = tables.last_key(table, key_column)

    def keys(self, things: Mapping[int, Thing]) -> dict[int, int]:
        """The key for each digest. Things that are new get stored."""
        digests = list(things)
        keys = {digest: key for digest, key in zip(digests, self._recent.get_all(digests), strict=True) if key}
        unknown = [digest for digest in digests if digest not in keys]
        if not unknown:
            return keys
        query = f"SELECT digest, {self._key_column} FROM {self._table} WHERE digest {among(unknown, 'UBIGINT')}"
        keys.update(self._tables.select(query))
        rows = []
        for digest in unknown:
            if digest not in keys:
                self._last_key += 1
                keys[digest] = self._last_key
                rows.append(self._row(self._last_key, digest, things[digest]))
            self._recent.put(digest, keys[digest])
        self._tables.insert(rows)
        return keys
