"""A table of any length: a row is read and drawn only when it is on screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from turnscope_reader.terminal.canvas import Line, label
from turnscope_reader.terminal.table import GAP, ColumnShape, table_line
from turnscope_viewer.widgets.lines import Lines

Row = TypeVar("Row")
Row_co = TypeVar("Row_co", covariant=True)
Cell = Text | str | None | Callable[[int], Text]
"""A string is untrusted text. A function is given the column's width."""


class Rows(Protocol[Row_co]):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Row_co: ...


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: Cell
    cell: Callable[[Row], Cell]
    width: int
    grows: int = 0
    """Its share of the spare width."""
    is_number: bool = False
    hide_below: int = 0
    """It is left out of a grid that is narrower than this."""
    field: str | None = None
    """What a click on its title sorts by."""


class Grid(Lines, Generic[Row]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", id="open"),
        Binding("left,h", "sideways(-1)", "Left", show=False),
        Binding("right,l", "sideways(1)", "Right", show=False),
    ]

    @dataclass
    class Event(Message):
        grid: Grid[Any]

        @property
        def control(self) -> Grid[Any]:
            return self.grid

    class Moved(Event):
        """The user moved the cursor."""

    class Chosen(Event):
        pass

    class Scrolled(Event):
        pass

    @dataclass
    class TitleClicked(Message):
        field: str

    def __init__(self, columns: Sequence[Column[Row]], id: str | None = None) -> None:
        super().__init__(id=id)
        self.columns = columns
        self.rows: Rows[Row] = ()
        self.cursor = 0
        self.note: Callable[[Row], Text] | None = None
        """Gives each row a second line."""
        self.placeholder = Text()
        """Shown while there are no rows."""
        self._drawn: LRUCache[int, list[Line]] = LRUCache(500)

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if len(self.rows) else None

    @property
    def in_view(self) -> range:
        first = round(self.scroll_y) // self._row_height
        return range(first, min(len(self.rows), first + self._page + 1))

    def show(self, rows: Rows[Row], cursor: int | None = None) -> None:
        """With a `cursor`, its row keeps its place on screen, unless the top of the list is in view."""
        shift = 0 if cursor is None else (cursor - self.cursor) * self._row_height
        self.rows, self.cursor = rows, max(0, min(cursor or 0, len(rows) - 1))
        self.redraw()
        self.jump(self.scroll_y + shift if cursor is not None and self.scroll_y else 0)

    def redraw(self) -> None:
        self._drawn.clear()
        width = sum(width + GAP for _, width in self._layout()) if len(self.rows) else 0
        self.virtual_size = Size(width, len(self.rows) * self._row_height + 1)
        self.refresh()

    def redraw_where(self, has_changed: Callable[[Row], bool]) -> None:
        """Much quicker than drawing every row again."""
        for index in [index for index in self._drawn.keys() if index >= 0 and has_changed(self.rows[index])]:  # noqa: SIM118
            self._drawn.discard(index)
        self.refresh()

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        top = self.cursor * self._row_height
        if self.size.height:
            self.jump(max(min(self.scroll_y, top), top - (self._page - 1) * self._row_height))
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()
        self.post_message(self.Scrolled(self))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Scrolled(self))

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)
        self.post_message(self.Moved(self))

    def action_page(self, step: int) -> None:
        self.jump(self.scroll_y + step * self._page * self._row_height)
        self.action_move(step * self._page)

    def action_first(self) -> None:
        self.action_move(-self.cursor)

    def action_last(self) -> None:
        self.action_move(len(self.rows))

    def action_sideways(self, step: int) -> None:
        self.scroll_to(x=self.scroll_x + step * self.size.width // 3, animate=False)

    def action_choose(self) -> None:
        if len(self.rows):
            self.post_message(self.Chosen(self))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "sideways" or self.max_scroll_x > 0

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y == 0:
            x = offset.x + round(self.scroll_x)
            for column, width in self._layout():
                if 0 <= x < width + GAP and column.field:
                    self.post_message(self.TitleClicked(column.field))
                x -= width + GAP
        elif (index := (round(self.scroll_y) + offset.y - 1) // self._row_height) < len(self.rows):
            was_current = index == self.cursor
            self.action_move(index - self.cursor)
            if was_current:
                self.action_choose()

    def render_line(self, y: int) -> Strip:
        if not len(self.rows):
            return self.to_strip(self._placeholder_line(y))
        if y == 0:
            titles = self._cells([column.title for column, _ in self._layout()], "muted")
            return self.to_strip(self._cropped(titles))
        index, number = divmod(round(self.scroll_y) + y - 1, self._row_height)
        if index >= len(self.rows):
            return self.to_strip([])
        return self.to_strip(self._cropped(self._lines_of(index)[number]), has_cursor=index == self.cursor)

    @property
    def _row_height(self) -> int:
        return 2 if self.note else 1

    @property
    def _page(self) -> int:
        return max(1, (self.scrollable_content_region.height - 1) // self._row_height)

    def _layout(self) -> list[tuple[Column[Row], int]]:
        room = self.canvas.width
        columns = [column for column in self.columns if column.hide_below <= room]
        spare = max(0, room + GAP - sum(column.width + GAP for column in columns))
        shares = sum(column.grows for column in columns) or 1
        return [(column, column.width + spare * column.grows // shares) for column in columns]

    def _lines_of(self, index: int) -> list[Line]:
        if (lines := self._drawn.get(index)) is None:
            row, canvas = self.rows[index], self.canvas
            lines = [self._cells([column.cell(row) for column, _ in self._layout()])]
            if self.note:
                lines.append(canvas.highlighted(canvas.line(self.note(row)), self.pattern))
            self._drawn[index] = lines
        return lines

    def _cells(self, cells: Sequence[Cell], style: str = "") -> Line:
        shapes = [ColumnShape(width, column.is_number) for column, width in self._layout()]
        texts = [
            cell if isinstance(cell, Text) else cell(shape.width) if callable(cell) else label(cell)
            for cell, shape in zip(cells, shapes, strict=True)
        ]
        return self.canvas.segments(table_line(texts, shapes, style))

    def _cropped(self, line: Line) -> Line:
        return list(Strip(line).crop(round(self.scroll_x))) if self.scroll_x else line

    def _placeholder_line(self, y: int) -> Line:
        if (lines := self._drawn.get(-1)) is None:
            canvas = self.canvas
            lines = canvas.lines(self.placeholder)
            margin = Segment(" " * ((canvas.width - Segment.get_shape(lines)[0]) // 2))
            above: list[Line] = [[]] * max(0, (self.size.height - len(lines)) // 3)
            self._drawn[-1] = lines = above + [[margin, *line] for line in lines]
        return lines[y] if y < len(lines) else []
