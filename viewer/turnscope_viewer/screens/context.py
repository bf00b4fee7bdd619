"""What one LLM call was given."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from turnscope_reader.exports import Export
from turnscope_reader.exports.request import export_request
from turnscope_reader.formatting import dotted
from turnscope_reader.terminal.canvas import Block
from turnscope_reader.transcript.context import Context, load_context
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.rows import span_key
from turnscope_reader.transcript.sliding_window import slid_to
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import LlmCall, Turn
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CopyText
from turnscope_viewer.rendering.context import context_blocks
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document


class ContextScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket,left,h", "call(-1)", "Previous call", id="previous-call"),
        Binding("right_square_bracket,right,l", "call(1)", "Next call", id="next-call"),
        Binding("a", "show_all", "All", tooltip="Show or fold what did not change", id="show-all"),
        Binding("y", "copy", "Copy", tooltip="Copy it as a Chat Completions request", id="copy"),
    ]

    def __init__(self, transcript: Transcript, call: LlmCall) -> None:
        super().__init__()
        self._transcript = transcript
        self._calls = transcript.llm_calls
        self._index = list(map(span_key, self._calls)).index(span_key(call))
        self._is_whole = False
        self._fetch = Fetch(self, self._show)
        self._copying = Fetch(self, self._copy)

    def on_mount(self) -> None:
        self._load()

    def action_call(self, step: int) -> None:
        if 0 <= self._index + step < len(self._calls):
            self._index += step
            self._load()

    def action_show_all(self) -> None:
        self._is_whole = not self._is_whole
        self._load()

    def action_copy(self) -> None:
        call = self._calls[self._index]
        turn = self._turn_of(call)
        self._copying.start(lambda reader: export_request(reader, turn, call))

    def _copy(self, request: Export) -> None:
        self.post_message(CopyText("request", request.content.decode(), request.notes))

    def _turn_of(self, call: LlmCall) -> Turn:
        return next(rows.turn for rows in self._transcript.rows if call in rows.steps)

    def _load(self) -> None:
        known, call, is_whole = self._transcript, self._calls[self._index], self._is_whole
        turn = self._turn_of(call)

        def load(reader: Reader) -> tuple[Transcript, Turn, Context, list[Block]]:
            context = load_context(reader, known.call_pair(call))
            return slid_to(reader, known, turn), turn, context, context_blocks(context, is_whole=is_whole)

        self._fetch.start(load)

    def _show(self, loaded: tuple[Transcript, Turn, Context, list[Block]]) -> None:
        transcript, turn, context, blocks = loaded
        call = context.call
        if span_key(call) in (keys := list(map(span_key, transcript.llm_calls))):
            self._transcript, self._calls, self._index = transcript, transcript.llm_calls, keys.index(span_key(call))
        place = None if transcript.is_partial else f"call {self._index + 1} of {len(self._calls)}"
        self.top_bar.show("Context", dotted(place, f"turn {turn.turn_index}", call.agent_name))
        self.query_one(Document).show(blocks)
