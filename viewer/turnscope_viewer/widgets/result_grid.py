"""Any query's result."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.text import Text

from turnscope_reader.formatting import local_time
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.cells import json_rows
from turnscope_schemas.errors import QueryError
from turnscope_viewer.widgets.grid import Column, Grid

if TYPE_CHECKING:
    import pyarrow as pa

_MEASURED_ROWS = 100
_WIDEST_COLUMN = 44


class ResultGrid(Grid[int]):
    """Its rows are numbers; the cells stay in Arrow until they are on screen."""

    table: pa.Table | None = None

    def __init__(self) -> None:
        super().__init__([])

    def show_table(self, table: pa.Table | None, placeholder: Text) -> None:
        self.table, self.placeholder = table, placeholder
        self.columns = [] if table is None else list(map(_column, table.column_names, table.columns))
        self.show(range(0 if table is None else len(table)))
        self.scroll_to(x=0, animate=False)

    def current_cells(self) -> list[tuple[str, Any]]:
        if self.table is None or self.current is None:
            return []
        values = [_value(column, self.current) for column in self.table.columns]
        return list(zip(self.table.column_names, values, strict=True))


def _column(name: str, cells: pa.ChunkedArray) -> Column[int]:
    sample = [_value(cells, index) for index in range(min(len(cells), _MEASURED_ROWS))]
    is_number = any(type(value) in (int, float) for value in sample)
    width = max([cell_len(name), 1, *(_text(value).cell_len for value in sample)])
    # A number that is cut short misleads, and later rows may be longer.
    width = max(width, 12) if is_number and len(cells) > _MEASURED_ROWS else width
    return Column(name, partial(_cell, cells), min(width, _WIDEST_COLUMN), int(width > _WIDEST_COLUMN), is_number)


def _cell(cells: pa.ChunkedArray, index: int) -> Text:
    return _text(_value(cells, index))


def _text(value: Any) -> Text:
    if type(value) is float and 1e-12 < abs(value) < 1e15:
        # Costs are small, and 8.4e-05 is hard to compare at a glance.
        return Text(f"{Decimal(f'{value:.12g}'):f}")
    return Text("NULL", "absent") if value is None else label(as_text(value))


def _value(cells: pa.ChunkedArray, index: int) -> Any:
    import pyarrow as pa

    try:
        [(value,)] = json_rows(pa.table({"cell": cells.slice(index, 1)}))
        is_instant = value and pa.types.is_timestamp(cells.type) and cells.type.tz
        return local_time(datetime.fromisoformat(value)) if is_instant else value
    except (QueryError, OverflowError, ValueError):
        return "out of range"
