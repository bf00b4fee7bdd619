"""Reads the structs in `rows` as columns, for Arrow and for DuckDB."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import astuple

from turnscope_collector.store.content.long_values import LONGEST_BYTES, shortened
from turnscope_collector.store.rows import DERIVED_ROWS, FACT_ROWS, PLAIN_TYPES, ColumnType, Row

AnyRow = TypeVar("AnyRow", bound=Row)


class Column(NamedTuple):
    type: ColumnType
    is_nullable: bool


@cache
def columns_of(kind: type[Row]) -> dict[str, Column]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: _column(hints[name]) for name in kind.__struct_fields__}


@cache
def content_columns() -> dict[str, list[str]]:
    """For each table, the columns whose long values are kept as pieces."""
    tables: dict[str, list[str]] = {}
    for kind in (*FACT_ROWS, *DERIVED_ROWS):
        names = [name for name, column in columns_of(kind).items() if column.type.is_content]
        tables.setdefault(kind.table, []).extend(names)
    return tables


@cache
def create_derived_tables() -> str:
    """DuckDB's SQL to replace every derived table with an empty one."""
    tables: dict[str, list[str]] = defaultdict(list)
    for kind in DERIVED_ROWS:
        if kind.key_column:
            tables[kind.table].append(f"{kind.key_column} BIGINT NOT NULL")
        for name, column in columns_of(kind).items():
            tables[kind.table].append(f'"{name}" {column.type.duckdb}{"" if column.is_nullable else " NOT NULL"}')
    return "\n".join(f"CREATE OR REPLACE TABLE {table} ({', '.join(columns)});" for table, columns in tables.items())


def as_table(kind: type[AnyRow], rows: Sequence[AnyRow]) -> pa.Table:
    """Arrow crosses between processes and into DuckDB without a Python object for each value."""
    empty = _empty(kind)
    if not rows:
        return empty
    columns = zip(*map(astuple, rows), strict=True)
    return pa.Table.from_arrays(list(map(_array, columns, columns_of(kind).values())), schema=empty.schema)


def _array(values: Sequence[Any], column: Column) -> pa.Array:
    kind = column.type.arrow
    if type(values[0]) is bytes:
        # These came from a JSON encoder, and checking that they are UTF-8 costs more than copying them.
        return pa.array(values, pa.large_binary()).view(kind)
    array = pa.array(values, kind)
    # A column of names is nearly always small as a whole, which is quicker to check.
    is_large_names = kind == pa.large_string() and not column.type.is_content and array.nbytes > LONGEST_BYTES
    if is_large_names and (pc.max(pc.binary_length(array)).as_py() or 0) > LONGEST_BYTES:
        return pa.array([name and shortened(name) for name in values], kind)
    return array


@cache
def _empty(kind: type[Row]) -> pa.Table:
    return pa.schema([(name, column.type.arrow) for name, column in columns_of(kind).items()]).empty_table()


def _column(hint: Any) -> Column:
    if is_nullable := NoneType in get_args(hint):
        hint = get_args(hint)[0]
    return Column(get_args(hint)[1] if get_origin(hint) is Annotated else PLAIN_TYPES[hint], is_nullable)
