"""Tells, without asking the database, that a digest is certainly not stored yet, as is true of nearly all."""

from collections.abc import Iterable

from turnscope_collector.store.tables import Tables

_BITS = 2**25


class BloomFilter:
    """One bit for each of 33 million buckets (4 MiB). With a million digests stored, 3% of new ones seem known."""

    def __init__(self, tables: Tables, digests: str) -> None:
        """`digests` is a query for those that are stored."""
        [(stored,)] = tables.select(
            f"SELECT bitstring_agg((digest % {_BITS})::INTEGER, 0, {_BITS - 1})::BLOB FROM ({digests})"
        )
        self._bytes = bytearray(stored or _BITS // 8)

    def add(self, digests: Iterable[int]) -> list[int]:
        """Returns those that may have been there before."""
        flags, maybe_stored = self._bytes, []
        for digest in digests:
            place, bit = digest % _BITS >> 3, 0x80 >> (digest & 7)
            if flags[place] & bit:
                maybe_stored.append(digest)
            else:
                flags[place] |= bit
        return maybe_stored
