"""One row of a query's result, whole."""

from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from turnscope_reader.terminal.canvas import heading, row
from turnscope_reader.transcript.values import pretty
from turnscope_viewer.messages import CopyText
from turnscope_viewer.rendering import content
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document


class RowScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "copy", "Copy", tooltip="Copy the row as JSON", id="copy")]

    def __init__(self, number: int, cells: list[tuple[str, Any]]) -> None:
        super().__init__()
        self._number = number
        self._cells = cells

    def on_mount(self) -> None:
        self.top_bar.show(f"Row {self._number:,}")
        blocks = []
        for name, value in self._cells:
            body = [row(Text("NULL", "absent"))] if value is None else content.data(value)
            blocks += [*heading(name), *(block.indented("  ") for block in body)]
        self.query_one(Document).show(blocks[1:])

    def action_copy(self) -> None:
        self.post_message(CopyText("row", pretty(dict(self._cells))))
