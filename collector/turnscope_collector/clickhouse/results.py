"""Reads a result in ClickHouse's JSONCompact format into Arrow, with the types that DuckDB would give."""

import re
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import pyarrow as pa

FORMAT = "JSONCompact"

TEXT_INSTANT = "FixedString(26)"
"""How the views give a time on a server that has no `DateTime64`: as text, in UTC."""

_WRAPPED = re.compile(r"(?:Nullable|LowCardinality)\((.*)\)")
_INSTANT = pa.timestamp("us", "UTC")


class _Column(msgspec.Struct):
    name: str
    type: str


class _Result(msgspec.Struct):
    meta: list[_Column]
    data: list[list[Any]]


def as_table(reply: bytes, timezone: str) -> pa.Table:
    """`timezone` is the server's. Raises `ValueError` if the reply is in another format."""
    result = msgspec.json.decode(reply, type=_Result)
    columns = [_array([row[at] for row in result.data], each.type, timezone) for at, each in enumerate(result.meta)]
    return pa.table(columns, [column.name for column in result.meta])


def _array(values: list[Any], kind: str, timezone: str) -> pa.Array:
    while wrapped := _WRAPPED.fullmatch(kind):
        kind = wrapped[1]
    if kind.startswith("Array("):
        items = _array([item for value in values for item in value], kind[len("Array(") : -1], timezone)
        return pa.ListArray.from_arrays([0, *accumulate(map(len, values))], items)
    if re.fullmatch(r"U?Int(8|16|32|64)", kind):
        # Those of 64 bits come as text, unless the server is set to send numbers.
        numbers = [None if value is None else int(value) for value in values]
        return pa.array(numbers, pa.uint64() if max(filter(None, numbers), default=0) >= 2**63 else pa.int64())
    if kind.startswith(("Float", "Decimal")):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if kind == "Bool":
        return pa.array(values, pa.bool_())
    texts = [value if value is None or type(value) is str else msgspec.json.encode(value).decode() for value in values]
    try:
        return _dated(texts, kind, timezone)
    except ValueError:
        return pa.array(texts, pa.string())


def _dated(texts: list[str | None], kind: str, timezone: str) -> pa.Array:
    if kind in ("Date", "Date32"):
        return pa.array(texts, pa.string()).cast(pa.date32())
    if kind == TEXT_INSTANT:
        return pa.array(texts, pa.string()).cast(pa.timestamp("us")).cast(_INSTANT)
    if not kind.startswith("DateTime"):
        raise ValueError(kind)
    zone = ZoneInfo(named[1] if (named := re.search("'(.+)'", kind)) else timezone)
    moments = [datetime.fromisoformat(text) if text else None for text in texts]
    return pa.array([each and each.replace(tzinfo=each.tzinfo or zone).astimezone(UTC) for each in moments], _INSTANT)
