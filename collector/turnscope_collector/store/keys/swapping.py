"""Swaps the digests in prepared rows for the keys that the database gave them."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc


def of_traces(table: pa.Table, digests: Collection[int]) -> pa.Table:
    return table.filter(pc.is_in(table["trace_key"], pa.array(digests, pa.uint64()))) if table.num_rows else table


def distinct_digests(*columns: pa.ChunkedArray) -> pa.Array:
    """The distinct digests in these columns of digests, or of lists of them."""
    flat = [pc.list_flatten(column) if pa.types.is_list(column.type) else column for column in columns]
    return pa.chunked_array([chunk for column in flat for chunk in column.chunks], pa.uint64()).unique().drop_null()


class Keys:
    """Swaps digests for the keys that they stand for."""

    def __init__(self, keys: Mapping[int, int]) -> None:
        self._digests = pa.array(keys.keys(), pa.uint64())
        self._keys = pa.array(keys.values(), pa.int64())

    def swapped(self, table: pa.Table, *names: str) -> pa.Table:
        for name in names if table.num_rows else ():
            column = table[name].combine_chunks()
            if pa.types.is_list(column.type):
                column = pa.ListArray.from_arrays(column.offsets, self._of(column.values), mask=column.is_null())
            else:
                column = self._of(column)
            table = table.set_column(table.schema.get_field_index(name), name, column)
        return table

    def _of(self, digests: pa.Array) -> pa.Array:
        return self._keys.take(pc.index_in(digests, self._digests))
