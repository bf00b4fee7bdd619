"""The tables that keep each distinct fragment or message once, and hand out a key for it."""

import pyarrow as pa
import pyarrow.compute as pc

from turnscope_collector.recent import Recent
from turnscope_collector.store.keys.bloom_filter import BloomFilter
from turnscope_collector.store.keys.swapping import Keys
from turnscope_collector.store.tables import Tables, among

_CACHED_KEYS = 30_000


class Dictionary:
    """Remembers what the open transaction wrote, so it must be thrown away if that rolls back."""

    def __init__(self, tables: Tables, table: str, key_column: str) -> None:
        self._tables = tables
        self._table = table
        self._key_column = key_column
        self._recent: Recent[int, int] = Recent(_CACHED_KEYS)
        self._bloom_filter = BloomFilter(tables, f"SELECT digest FROM {table}")
        self._last_key = tables.last_key(table, key_column)

    def keys(self, wanted: pa.Array, candidates: pa.Table) -> Keys:
        """The key for each wanted digest. Those that are new get stored, from the rows in `candidates`."""
        digests = wanted.to_pylist()
        keys = {digest: key for digest, key in zip(digests, self._recent.get_all(digests), strict=True) if key}
        unknown = [digest for digest in digests if digest not in keys]
        if maybe_stored := self._bloom_filter.add(unknown):
            query = (
                f"SELECT digest, {self._key_column} FROM {self._table} WHERE digest {among(maybe_stored, 'UBIGINT')}"
            )
            keys.update(self._tables.select(query))
        if new := [digest for digest in unknown if digest not in keys]:
            new_keys = range(self._last_key + 1, self._last_key + 1 + len(new))
            self._last_key += len(new)
            keys.update(zip(new, new_keys, strict=True))
            rows = candidates.take(pc.index_in(pa.array(new, pa.uint64()), candidates["digest"]))
            self._tables.insert(self._table, rows.append_column(self._key_column, pa.array(new_keys, pa.int64())))
        for digest in unknown:
            self._recent.put(digest, keys[digest])
        return Keys(keys)
