"""Tells, without asking the database, that a digest is certainly new. Nearly all that are asked about are."""

from collections.abc import Iterable

from turnscope_collector.store.tables import Tables

_BITS = 2**25


class Seen:
    """One bit for each of 33 million buckets (4 MiB). With a million digests stored, 3% of new ones are suspects."""

    def __init__(self, tables: Tables, digests: str) -> None:
        """`digests` is a query for those that are stored."""
        [(stored,)] = tables.select(
            f"SELECT bitstring_agg((digest % {_BITS})::INTEGER, 0, {_BITS - 1})::BLOB FROM ({digests})"
        )
        self._bytes = bytearray(stored or _BITS // 8)

    def add(self, digests: Iterable[int]) -> list[int]:
        """Returns those that may have been there before."""
        flags, suspects = self._bytes, []
        for digest in digests:
            place, bit = digest % _BITS >> 3, 0x80 >> (digest & 7)
            if flags[place] & bit:
                suspects.append(digest)
            else:
                flags[place] |= bit
        return suspects
