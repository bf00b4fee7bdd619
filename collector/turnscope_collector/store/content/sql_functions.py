"""The two functions with which the views put values back together.

The database file defines both as subqueries, so that any DuckDB client can read it. But DuckDB runs a subquery for
every row before it applies a LIMIT or a join, even if its column is not selected. A scalar function runs only for the
rows that are left. So each of turnscope's connections has temporary macros of the same names, which call Python.
"""

from array import array
from collections.abc import Callable, Iterable

import pyarrow as pa
from duckdb import DuckDBPyConnection
from duckdb.func import PythonUDFType

from turnscope_collector import jsontext
from turnscope_collector.store.content.long_values import fragment_cells, read_long_values, whole_fragments, whole_size
from turnscope_collector.store.content.packing import GAP, filled
from turnscope_schemas.errors import QueryError

USE_PYTHON_FUNCTIONS = """
    CREATE TEMP MACRO _long_value(cell) AS _python_long_value(cell);
    CREATE TEMP MACRO _filled(template, keys, is_last) AS _python_filled(template, keys, is_last)::JSON"""

# DuckDB asks for up to 2,048 values at once, and does not count them against its memory limit.
_MOST_BYTES = 10**9


def register_functions(root: DuckDBPyConnection, connect: Callable[[], DuckDBPyConnection]) -> None:
    """The functions read through connections of their own, so they see only what is committed."""

    def long_values(column: pa.ChunkedArray) -> pa.Array:
        cells = _bytes(column)
        _check_size(sum(map(whole_size, cells)))
        with connect() as connection:
            values = read_long_values(connection, cells)
        return _strings(map(values.get, cells, cells))

    def filled_templates(templates: pa.ChunkedArray, key_lists: pa.ChunkedArray, are_last: pa.ChunkedArray) -> pa.Array:
        texts = _bytes(templates)
        keys = list(map(_own_keys, texts, _bytes(key_lists), are_last.to_pylist()))
        with connect() as connection:
            cells = fragment_cells(connection, set().union(*keys))
            sizes = {key: whole_size(cell) for key, cell in cells.items()}
            _check_size(sum([sum(map(sizes.__getitem__, its_keys)) for its_keys in keys]))
            fragments = whole_fragments(connection, cells)
        return _strings(
            filled(text, map(fragments.__getitem__, its_keys)) for text, its_keys in zip(texts, keys, strict=True)
        )

    arrow = PythonUDFType.ARROW
    root.create_function("_python_long_value", long_values, ["VARCHAR"], "VARCHAR", type=arrow)
    root.create_function("_python_filled", filled_templates, ["VARCHAR", "VARCHAR", "BOOLEAN"], "VARCHAR", type=arrow)


def _own_keys(template: bytes, record_keys: bytes, is_last: bool) -> list[int]:
    """A record's two templates share one list of keys."""
    keys: list[int] = jsontext.parse(record_keys)
    gaps = template.count(GAP)
    return keys[len(keys) - gaps :] if is_last else keys[:gaps]


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise QueryError(
            f"the query needs {size / 10**6:,.0f} MB of values at once, and may have {_MOST_BYTES / 10**6:,.0f}; "
            "narrow it with a WHERE or a LIMIT, or use short_attributes and the preview columns"
        )


def _bytes(column: pa.ChunkedArray) -> list[bytes]:
    values: list[bytes] = column.cast(pa.large_binary()).to_pylist()
    return values


def _strings(values: Iterable[bytes]) -> pa.Array:
    """Takes the values one at a time, so that they are held only once."""
    data, offsets = bytearray(), array("q", [0])
    for value in values:
        data += value
        offsets.append(len(data))
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
