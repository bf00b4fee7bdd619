"""Lines of a table: the one way that the viewer, `list` and `sql` put cells into columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Span, Text

GAP = 2
"""The spaces between two columns."""


class ColumnShape(NamedTuple):
    width: int
    is_number: bool = False


def table_line(cells: Iterable[Text | str], shapes: Sequence[ColumnShape], style: str = "") -> Text:
    """Numbers go to the right, and a cell that is too long ends in an ellipsis. Cells must already be printable."""
    pieces: list[str] = []
    spans: list[Span] = []
    offset = 0
    for cell, (width, is_number) in zip(cells, shapes, strict=True):
        text = str(cell)
        if (spare := width - cell_len(text)) < 0:
            text, spare = set_cell_size(text, width - 1) + "…", 0
        if isinstance(cell, Text):
            start = offset + spare * is_number
            own = [Span(0, len(text), cell.style), *cell.spans] if cell.style else cell.spans
            spans += [span.right_crop(len(text)).move(start) for span in own if span.start < len(text)]
        pieces.append(" " * spare + text if is_number else text + " " * spare)
        offset += len(pieces[-1]) + GAP
    return Text((" " * GAP).join(pieces), style, spans=spans)
