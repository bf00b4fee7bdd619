"""One span and its logs, as they arrived."""

from typing import ClassVar

from pydantic_core import to_json
from textual.binding import Binding, BindingType

from turnscope_reader.terminal.canvas import Block
from turnscope_reader.transcript.spans import inherited_attributes, raw_logs, raw_span, session_rows
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CopyText
from turnscope_viewer.rendering.raw import raw_blocks
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document


class RawScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "copy", "Copy", tooltip="Copy it all as JSON", id="copy")]

    def __init__(self, trace_id: str, span_id: str) -> None:
        super().__init__()
        self._ids = trace_id, span_id
        self._json, self._block_count = "", 0
        self._fetch = Fetch(self, self._show)

    def on_mount(self) -> None:
        self.top_bar.show("Raw span", self._ids[1])
        self._fetch.start(self._load)

    def reload(self) -> None:
        self._fetch.again()

    def action_copy(self) -> None:
        self.post_message(CopyText("span", self._json))

    def _load(self, reader: Reader) -> tuple[str, list[Block]]:
        span, logs = raw_span(reader, *self._ids), raw_logs(reader, *self._ids)
        logs = logs or ([] if span else session_rows(reader, self._ids[0]))
        inherited = inherited_attributes(reader, span) if span else []
        return to_json({"span": span, "logs": logs}, indent=2).decode(), raw_blocks(span, logs, inherited)

    def _show(self, loaded: tuple[str, list[Block]]) -> None:
        json, blocks = loaded
        # The spans above this one arrive after it.
        if (json, len(blocks)) != (self._json, self._block_count):
            self._json, self._block_count = json, len(blocks)
            document = self.query_one(Document)
            document.show(blocks, document.top)
