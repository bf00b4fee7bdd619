"""Two turns, side by side."""

from turnscope_reader.ids import Location
from turnscope_reader.terminal.canvas import Block
from turnscope_reader.transcript.comparison import load_side
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering.comparison import comparison_blocks
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document


class ComparisonScreen(InnerScreen):
    def __init__(self, left: Location, right: Location) -> None:
        super().__init__()
        self._sides = left, right

    def on_mount(self) -> None:
        self.top_bar.show("Comparison", "the marked turn is on the left")
        Fetch(self, self.query_one(Document).show).start(self._load)

    def _load(self, reader: Reader) -> list[Block]:
        return comparison_blocks(*(load_side(reader, side) for side in self._sides))
