"""Puts long values back into rows, a bounded number of bytes at a time."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from turnscope_collector.store.content.long_values import MARK, read_long_values, whole_size


def whole_sizes(rows: pa.Table, content_columns: Iterable[str]) -> list[int]:
    """About how many bytes each row will hold once it is `restored`."""
    sizes = [rows.nbytes // max(rows.num_rows, 1)] * rows.num_rows
    for name in content_columns:
        for place, cell in _references(rows[name]).items():
            sizes[place] += whole_size(cell)
    return sizes


def chunks(rows: pa.Table, sizes: Iterable[int], most_bytes: int) -> Iterator[pa.Table]:
    """Runs of rows that stay within the limit, except where one row passes it alone. There is always one at least."""
    start = total = 0
    for place, size in enumerate(sizes):
        if total and total + size > most_bytes:
            yield rows[start:place]
            start, total = place, 0
        total += size
    yield rows[start:]


def restored(connection: DuckDBPyConnection, rows: pa.Table, content_columns: Iterable[str]) -> pa.Table:
    """Unlike `meta.whole`, this reads within the connection's transaction, so a deletion cannot overtake it."""
    for name in content_columns:
        if references := _references(rows[name]):
            values = read_long_values(connection, references.values())
            cells = rows[name].cast(pa.large_binary()).to_pylist()
            column = pa.array([values.get(cell, cell) for cell in cells], pa.large_binary()).view(pa.large_string())
            rows = rows.set_column(rows.schema.get_field_index(name), name, column)
    return rows


def _references(column: pa.ChunkedArray) -> dict[int, bytes]:
    """The cells that stand for long values, by their place."""
    places = pc.indices_nonzero(pc.starts_with(column.combine_chunks(), MARK.decode()))
    return dict(zip(places.to_pylist(), column.take(places).cast(pa.large_binary()).to_pylist(), strict=True))
