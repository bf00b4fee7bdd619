"""What the long, scrolling widgets share: they draw only the lines that are on screen."""

import re
from typing import ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.scroll_view import ScrollView
from textual.strip import Strip

from turnscope_viewer.rendering.canvas import Canvas, Line
from turnscope_viewer.theme import console_of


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

    pattern: re.Pattern[str] | None = None
    """What is highlighted."""

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def redraw(self) -> None:
        self.refresh()

    @property
    def canvas(self) -> Canvas:
        """The first column is the cursor's, and the last is a margin."""
        return Canvas(console_of(self.app), max(1, self.scrollable_content_region.width - 2))

    def finished(self, line: Line, *, has_cursor: bool = False, is_tinted: bool = True) -> Strip:
        canvas, style = self.canvas, self.rich_style
        gutter = [Segment(" ")]
        if has_cursor:
            gutter = canvas.segments(Text("▌", "model" if self.has_focus else "faint"))
            if is_tinted:
                style += canvas.console.get_style("cursor" if self.has_focus else "resting_cursor")
        return Strip([*gutter, *line]).adjust_cell_length(canvas.width + 2).apply_style(style)

    def jump(self, y: float) -> None:
        self.scroll_target_y = self.scroll_y = y
