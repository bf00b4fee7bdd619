"""A little text in the named styles."""

from collections.abc import Callable

from rich.text import Text
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from turnscope_reader.terminal.canvas import Canvas
from turnscope_viewer.theme import console_of


class Caption(Widget):
    """One line with a left and a right end, or a picture that is drawn for the size it has."""

    DEFAULT_CSS = "Caption { height: 1; }"
    ALLOW_SELECT = False

    def __init__(self, left: Text | None = None, id: str | None = None) -> None:
        super().__init__(id=id)
        self._ends: tuple[Text, Text | None] = left or Text(), None
        self._picture: Callable[[Size], Text] | None = None
        self._strips: list[Strip] = []

    def show(self, left: Text, right: Text | None = None) -> None:
        if (left, right) != self._ends:
            self._ends = left, right
            self.refresh(layout=self.styles.is_auto_width)

    def draw(self, picture: Callable[[Size], Text]) -> None:
        self._picture = picture
        self.refresh()

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return self._ends[0].cell_len

    def render_lines(self, crop: Region) -> list[Strip]:
        canvas = Canvas(console_of(self.app), max(1, self.size.width))
        lines = canvas.lines(self._picture(self.size)) if self._picture else [canvas.line(*self._ends)]
        self._strips = [Strip(line) for line in lines]
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)
