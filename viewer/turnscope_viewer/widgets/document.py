"""Blocks, one below the other, of which only those near the screen are ever drawn.

The others keep a guessed height. When a guess is corrected, what is on screen stays where it is.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from textual.cache import LRUCache
from textual.geometry import Size
from textual.strip import Strip

from turnscope_reader.terminal.canvas import Block, Canvas, Line
from turnscope_viewer.widgets.lines import Lines

_CACHED_BLOCKS = 1_000


class Position(NamedTuple):
    """A line, counted from the start of a block. It may lie before that block or beyond it."""

    block: int = 0
    line: int = 0


class Document(Lines):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._blocks: Sequence[Block] = ()
        self._heights: list[int] = []
        self._starts = [0]
        self._drawn: LRUCache[int, list[Line]] = LRUCache(_CACHED_BLOCKS)
        self._drawn_on: Canvas | None = None
        self._is_placing = False
        self.top = Position()

    def show(
        self, blocks: Sequence[Block], top: Position | None = None, pattern: re.Pattern[str] | None = None
    ) -> None:
        """With a pattern and no `top`, it opens at the first hit."""
        self._blocks, self._heights, self.pattern = blocks, [block.height for block in blocks], pattern
        self._starts = [0, *accumulate(self._heights)]
        self._drawn.clear()
        self.place(top or Position())
        if pattern and top is None:
            self.show_first_hit()

    def show_first_hit(self) -> None:
        found = (i for i, block in enumerate(self._blocks) if self.pattern and self.pattern.search(block.text))
        if (index := next(found, None)) is not None and self.rows:
            hit = Position(index, self.line_of_hit(index))
            if self.row_of(hit) >= self.rows:
                self.place(Position(index, hit.line - self.rows // 3))

    @property
    def rows(self) -> int:
        return self.scrollable_content_region.height

    def lines_of(self, index: int) -> list[Line]:
        if (canvas := self.canvas) != self._drawn_on:
            self._drawn_on = canvas
            self._drawn.clear()
        if (lines := self._drawn.get(index)) is None:
            lines = [canvas.highlighted(line, self.pattern) for line in self._blocks[index].draw(canvas)]
            self._drawn[index], self._heights[index] = lines, len(lines)
        return lines

    def line_of_hit(self, index: int) -> int:
        texts = ("".join(segment.text for segment in line) for line in self.lines_of(index))
        return next((number for number, text in enumerate(texts) if self.pattern and self.pattern.search(text)), 0)

    def row_of(self, place: Position) -> int:
        """Where a line is, counted from the top of the screen."""
        return self._starts[place.block] + place.line - round(self.scroll_y)

    def at_row(self, row: int) -> Position:
        y = round(self.scroll_y) + row
        index = max(0, min(bisect_right(self._starts, y), len(self._blocks)) - 1)
        return Position(index, y - self._starts[index])

    def place(self, top: Position) -> None:
        """Scroll a line to the top, having drawn a page on either side so that paging meets no guesses."""
        self.top = top = top if top.block < len(self._blocks) else Position()
        if not self.rows:
            return
        self._measure(range(top.block, len(self._blocks)), top.line + 2 * self.rows)
        self._measure(range(top.block - 1, -1, -1), self.rows - top.line)
        self._starts = [0, *accumulate(self._heights)]
        self._is_placing = True
        self.virtual_size = Size(0, self._starts[-1])
        self.jump(self._starts[top.block] + top.line)
        self._is_placing = False
        self.top = self.at_row(0)
        self.refresh()

    def on_resize(self) -> None:
        self.place(self.top)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._is_placing and self._blocks and self.rows:
            if new_value >= self.max_scroll_y > 0:
                self._place_end()
            else:
                self.place(self.at_row(0))

    def render_line(self, y: int) -> Strip:
        index, number = self.at_row(y)
        lines = self.lines_of(index) if self._blocks else []
        return self.decorated(index, lines[number]) if number < len(lines) else self.to_strip([])

    def decorated(self, index: int, line: Line) -> Strip:
        return self.to_strip(line)

    def action_move(self, step: int) -> None:
        self.place(Position(self.top.block, self.top.line + step))

    def action_page(self, step: int) -> None:
        self.place(Position(self.top.block, self.top.line + step * (self.rows - 1)))

    def action_first(self) -> None:
        self.place(Position())

    def action_last(self) -> None:
        self._place_end()

    def _place_end(self) -> None:
        if self._blocks:
            last = len(self._blocks) - 1
            self.place(Position(last, len(self.lines_of(last)) - self.rows))

    def _measure(self, indexes: range, lines: int) -> None:
        for index in indexes:
            if lines <= 0:
                return
            lines -= len(self.lines_of(index))
