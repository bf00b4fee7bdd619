"""What the long, scrolling widgets share: they draw only the lines that are on screen."""

import re
from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from turnscope_reader.terminal.canvas import Canvas, Line
from turnscope_viewer.theme import console_of


class _Paint(NamedTuple):
    canvas: Canvas
    style: Style
    has_focus: bool


class Lines(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", show=False, id="down"),
        Binding("up,k", "move(-1)", "Up", show=False, id="up"),
        Binding("pagedown,ctrl+f,ctrl+d", "page(1)", "Page down", show=False, id="page-down"),
        Binding("pageup,ctrl+b,ctrl+u", "page(-1)", "Page up", show=False, id="page-up"),
        Binding("home,g", "first", "First", show=False, id="first"),
        Binding("end,G", "last", "Last", show=False, id="last"),
    ]
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.pattern: re.Pattern[str] | None = None
        """What is highlighted."""
        self._paint: _Paint | None = None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def redraw(self) -> None:
        self.refresh()

    @property
    def canvas(self) -> Canvas:
        """The first column is the cursor's, and the last is a margin."""
        if self._paint:
            return self._paint.canvas
        return Canvas(console_of(self.app), max(1, self.scrollable_content_region.width - 2))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual computes these properties each time they are read, which took a third of a repaint.
        self._paint = _Paint(self.canvas, self.rich_style, self.has_focus)
        try:
            return super().render_lines(crop)
        finally:
            self._paint = None

    def to_strip(self, line: Line, *, has_cursor: bool = False, is_tinted: bool = True) -> Strip:
        paint = self._paint or _Paint(self.canvas, self.rich_style, self.has_focus)
        return _strip(paint, tuple(line), has_cursor, has_cursor and is_tinted)

    def jump(self, y: float) -> None:
        self.scroll_target_y = self.scroll_y = y


@lru_cache(maxsize=1024)
def _strip(paint: _Paint, line: tuple[Segment, ...], has_cursor: bool, is_tinted: bool) -> Strip:
    canvas, style, has_focus = paint
    gutter = canvas.segments(Text("▌", "model" if has_focus else "faint")) if has_cursor else [Segment(" ")]
    if is_tinted:
        style += canvas.console.get_style("cursor" if has_focus else "resting_cursor")
    padded = Segment.adjust_line_length([*gutter, *line], canvas.width + 2)
    return Strip(Segment.apply_style(padded, style), canvas.width + 2)
