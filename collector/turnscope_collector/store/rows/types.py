"""What a row is, and the types of its columns in Arrow, DuckDB and ClickHouse."""

from typing import Annotated, ClassVar, NamedTuple

import pyarrow as pa
from msgspec import Struct
from xxhash import xxh3_64_intdigest


class ColumnType(NamedTuple):
    arrow: pa.DataType
    duckdb: str
    clickhouse: str
    is_content: bool = False
    """A long value is kept as pieces, and SQL must read the column with `meta.whole`. Other long text is cut short."""


_COMPRESSED = "VARCHAR USING COMPRESSION zstd"

PLAIN_TYPES = {
    int: ColumnType(pa.int64(), "BIGINT", "Int64"),
    float: ColumnType(pa.float64(), "DOUBLE", "Float64"),
    bool: ColumnType(pa.bool_(), "BOOLEAN", "UInt8"),
    str: ColumnType(pa.large_string(), "VARCHAR", "String"),
    bytes: ColumnType(pa.large_string(), "VARCHAR", "String", is_content=True),
    list[str]: ColumnType(pa.list_(pa.large_string()), "VARCHAR[]", "Array(String)"),
}
Count = Annotated[int, ColumnType(pa.int64(), "INTEGER", "Int32")]
Digest = Annotated[int, ColumnType(pa.uint64(), "UBIGINT", "UInt64")]
Digests = Annotated[list[int], ColumnType(pa.list_(pa.uint64()), "UBIGINT[]", "Array(UInt64)")]
Key = Annotated[int, ColumnType(pa.uint64(), "BIGINT", "UInt64")]
RepetitiveList = Annotated[list[int], ColumnType(pa.list_(pa.uint64()), _COMPRESSED, "Array(UInt64)")]
"""Keys or digests that mostly repeat another row's. DuckDB can compress that only as text."""
Nanoseconds = Annotated[int, ColumnType(pa.uint64(), "UBIGINT", "UInt64")]
Instant = Annotated[int, ColumnType(pa.timestamp("us", "UTC"), "TIMESTAMPTZ", "Int64")]
"""Microseconds since 1970. The column's name must end in `_at`."""
Text = Annotated[str, ColumnType(pa.large_string(), _COMPRESSED, "String", is_content=True)]
RareText = Annotated[str, PLAIN_TYPES[bytes]]
"""Text that most rows lack. With zstd, each NULL would take four bytes."""
Json = Annotated[bytes, ColumnType(pa.large_string(), _COMPRESSED, "String", is_content=True)]


def trace_digest(trace_id: str) -> int:
    return xxh3_64_intdigest(trace_id.encode())


class Row(Struct, gc=False):
    """Text may be given as UTF-8 bytes."""

    table: ClassVar[str]
    key_column: ClassVar[str | None] = None
    """A column that the writer adds, to number the rows."""
