"""Rows as Arrow tables, which cross between processes and into DuckDB without a Python object for each value."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import pyarrow as pa
from msgspec.structs import astuple

from turnscope_collector.store.rows import Row

AnyRow = TypeVar("AnyRow", bound=Row)

_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.large_string(), bytes: pa.large_string()}


def as_table(kind: type[AnyRow], rows: Sequence[AnyRow]) -> pa.Table:
    empty = _empty(kind)
    if not rows:
        return empty
    columns = zip(*map(astuple, rows), strict=True)
    return pa.Table.from_arrays(list(map(_array, columns, empty.schema.types)), schema=empty.schema)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if type(values[0]) is bytes:
        # These came from a JSON encoder, and checking that they are UTF-8 costs more than copying them.
        return pa.array(values, pa.large_binary()).view(kind)
    return pa.array(values, kind)


@cache
def _empty(kind: type[Row]) -> pa.Table:
    hints = get_type_hints(kind, include_extras=True)
    return pa.schema([(name, _arrow_type(hints[name])) for name in kind.__struct_fields__]).empty_table()


def _arrow_type(hint: Any) -> pa.DataType:
    if hint in _TYPES:
        return _TYPES[hint]
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    inner = _arrow_type(get_args(hint)[0])
    return pa.list_(inner) if get_origin(hint) is list else inner
