"""Searches within one conversation, and says which hit the cursor is on."""

import re
from dataclasses import dataclass

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input

from turnscope_reader.formatting import plural
from turnscope_reader.queries.filters import Filter
from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.search import has_hit
from turnscope_schemas.text import one_line
from turnscope_viewer.widgets.caption import Caption


class FindBar(Horizontal):
    @dataclass
    class Searched(Message):
        pattern: re.Pattern[str] | None

    def __init__(self, text: str) -> None:
        super().__init__()
        self._input = Input(one_line(text), placeholder="Find in this conversation", compact=True)
        self._input.cursor_blink = False
        self._count = Caption(id="count")
        self._searched: tuple[Transcript | None, re.Pattern[str] | None] = None, None
        self._hits: list[str] = []
        self.display = False

    def compose(self) -> ComposeResult:
        yield Caption(Text("/", "key"), id="slash")
        yield self._input
        yield self._count

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self._input)

    def close(self) -> None:
        self.display = self._searched[1] is not None

    def show_place(self, transcript: Transcript, entry: Entry, pattern: re.Pattern[str] | None) -> None:
        if (transcript, pattern) != self._searched:
            self._searched = transcript, pattern
            self._hits = [entry.key for entry in transcript.entries if has_hit(entry, pattern)]
        self.display = pattern is not None or self._input.has_focus
        place = f"{self._hits.index(entry.key) + 1} of " if entry.key in self._hits else ""
        hits = plural(len(self._hits), "hit") + " nearby" * transcript.is_partial
        count_text = Text.assemble((place + hits, "muted"), ("  n N", "key"))
        self._count.show(count_text if pattern else Text())

    @on(Input.Submitted)
    def _submitted(self) -> None:
        text = self._input.value.strip()
        self.post_message(self.Searched(Filter((text,) if text else ()).pattern))
