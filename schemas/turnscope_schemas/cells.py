"""A query's result as plain JSON values, for whatever cannot take Arrow."""

from __future__ import annotations

import base64
import math
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from turnscope_schemas.errors import QueryError

if TYPE_CHECKING:
    import pyarrow as pa


def json_rows(table: pa.Table) -> list[tuple[Any, ...]]:
    """Times and intervals are ISO 8601, bytes are base64, and a number that JSON cannot hold is null."""
    try:
        return list(zip(*[map(_plain, column.to_pylist()) for column in table.columns], strict=True))
    except (OverflowError, ValueError) as error:
        raise QueryError(f"a value cannot be written out ({error}); cast its column to VARCHAR") from None


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            # The sum of an integer column is a HUGEINT, which Arrow holds as a decimal.
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
        case tuple(months=months, days=days, nanoseconds=nanoseconds):  # type: ignore[misc]
            return f"P{months}M{days}DT{Decimal(nanoseconds).scaleb(-9).normalize():f}S"
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return str(value)
