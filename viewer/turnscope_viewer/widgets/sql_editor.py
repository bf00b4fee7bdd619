"""A text area that highlights SQL, and the cause of an error."""

from functools import lru_cache

from rich.console import Console
from rich.text import Span, Text
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from turnscope_schemas.catalog import VIEWS
from turnscope_viewer.rendering.code import highlighted
from turnscope_viewer.theme import console_of

_VIEW = rf"(?i)(?<=FROM |JOIN )(?:{'|'.join(VIEWS)})\b"


class SqlEditor(TextArea):
    def __init__(self, text: str) -> None:
        super().__init__(text, show_line_numbers=True, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def get_line(self, line_index: int) -> Text:
        line, highlights = super().get_line(line_index), _highlights(self.text, console_of(self.app))
        for start, end, style in highlights[line_index] if line_index < len(highlights) else ():
            line.stylize(style, start, end)
        return line

    def select_offsets(self, start: int, end: int) -> None:
        def location(offset: int) -> tuple[int, int]:
            before = self.text[:offset]
            return before.count("\n"), len(before.rpartition("\n")[2])

        self.selection = Selection(location(start), location(end))


@lru_cache(maxsize=1)
def _highlights(query: str, console: Console) -> list[list[Span]]:
    text = highlighted(query, "sql", console)
    text.highlight_regex(_VIEW, console.get_style("tool"))
    return [line.spans for line in text.split("\n", allow_blank=True)]
