"""Writes a query's result for a person or a program. Whatever the cells hold, they stay text."""

from __future__ import annotations

import csv
import io
import re
from enum import StrEnum
from typing import IO, TYPE_CHECKING, Any

from turnscope_schemas.cells import json_rows
from turnscope_schemas.errors import QueryError
from turnscope_schemas.text import one_line, printable, safe_json

if TYPE_CHECKING:
    import pyarrow as pa

Rows = list[tuple[Any, ...]]

_FORMULA = re.compile(r"\s*[=+\-@]|\t")
_MARKDOWN_SYNTAX = re.compile(r"[\\|`*\[\]<>&~]|(?<!\w)_|_(?!\w)")
_NARROWEST_COLUMN = 12


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    PARQUET = "parquet"


def formatted(table: pa.Table, format: Format, width: int | None = None) -> bytes:
    """`width` is the room that a table has, in cells; with None nothing is shortened."""
    if format is Format.PARQUET:
        write_parquet(output := io.BytesIO(), table.to_reader())
        return output.getvalue()
    names, rows = table.column_names, json_rows(table)
    if format is Format.TABLE:
        return _table(names, rows, width).encode()
    return {Format.CSV: _csv, Format.JSON: _json, Format.MARKDOWN: _markdown}[format](names, rows).encode()


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else safe_json(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _json(names: list[str], rows: Rows) -> str:
    keys = _distinct(names)
    objects = [safe_json(dict(zip(keys, row, strict=True))) for row in rows]
    return "[" + ",\n ".join(objects) + "]\n"


def _distinct(names: list[str]) -> list[str]:
    """A join may give two columns one name, and an object would keep only the last."""
    keys: list[str] = []
    for name in names:
        key, number = name, 0
        while key in keys or (number and key in names):
            number += 1
            key = f"{name}_{number}"
        keys.append(key)
    return keys


def _csv(names: list[str], rows: Rows) -> str:
    def cell(value: Any) -> str:
        text = printable(_text(value))
        return f"'{text}" if not _is_number(value) and _FORMULA.match(text) else text

    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([map(cell, row) for row in (names, *rows)])
    return output.getvalue()


def _markdown(names: list[str], rows: Rows) -> str:
    def line(cells: Any) -> str:
        escaped = [_MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(_text(cell))).replace("\n", "<br>") for cell in cells]
        return f"| {' | '.join(escaped)} |\n"

    return "".join([line(names), line(["---"] * len(names)), *map(line, rows)])


def _table(names: list[str], rows: Rows, room: int | None) -> str:
    from rich.cells import cell_len

    from turnscope_reader.terminal.table import GAP, ColumnShape, table_line

    lines = [[one_line("NULL" if value is None else _text(value)) for value in row] for row in (names, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if room:
        widths = _fitted(widths, room - GAP * (len(widths) - 1))
    shapes = [ColumnShape(width, any(_is_number(row[index]) for row in rows)) for index, width in enumerate(widths)]
    lines.insert(1, ["─" * width for width in widths])
    return "".join(table_line(line, shapes).plain.rstrip() + "\n" for line in lines)


def _fitted(widths: list[int], room: int) -> list[int]:
    """Shorten the widest columns, all to one width."""
    cap = next(
        (cap for cap in range(room, _NARROWEST_COLUMN, -1) if sum(min(width, cap) for width in widths) <= room),
        _NARROWEST_COLUMN,
    )
    return [min(width, cap) for width in widths]


def write_parquet(output: IO[bytes], result: pa.RecordBatchReader) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    names = _distinct(result.schema.names)
    schema = result.schema.empty_table().rename_columns(names).schema
    try:
        # With zstd, a history that the rows before it repeat takes almost no room.
        with ParquetWriter(output, schema, compression="zstd") as writer:
            for batch in result:
                writer.write_batch(batch.rename_columns(names))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise QueryError(f"Parquet cannot hold this result ({error}); cast the column to VARCHAR") from None
