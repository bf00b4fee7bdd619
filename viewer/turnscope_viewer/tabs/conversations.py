"""The list of conversations."""

from dataclasses import dataclass

from rich.text import Text
from textual import on
from textual.message import Message

from turnscope_reader.formatting import UNKNOWN, short_id
from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import ConversationRow, Listing, Order, list_conversations
from turnscope_reader.queries.lookups import Counts
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.sliding_window import load_around
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.tabs.list_tab import ListTab
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Column, Grid

_IDLE_SECONDS = 0.12
# Building a longer transcript would make the next keystroke wait.
_MOST_STEPS_PREFETCHED = 300


class ConversationsTab(ListTab[ConversationRow]):
    TITLE = "Conversations"
    NOUN = "conversation"
    ID_FIELD = "conversation_id"

    @dataclass
    class Prefetched(Message):
        transcript: Transcript

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Conversation", _title, 12, grows=7, field="title"),
                Column("Agent", lambda row: row.agent_name or UNKNOWN, 9, grows=1, hide_below=70, field="agent_name"),
                Column("Turns", _turn_count, 6, is_number=True, hide_below=90, field="turn_count"),
            ]
        )
        self._fetch_transcript = Fetch(self, self._hand_over, fail=lambda _: None)

    def on_mount(self) -> None:
        self._idle = self.set_interval(_IDLE_SECONDS, self._prefetch, pause=True)

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[ConversationRow]:
        return list_conversations(reader, filter, order)

    def location(self, row: ConversationRow) -> Location:
        return Location(row.conversation_id, row.hit_turn_id)

    def total(self, counts: Counts) -> int:
        return counts.conversations

    @on(Grid.Moved)
    @on(Tab.Loaded)
    def _restart_idle_timer(self) -> None:
        self._idle.reset()

    def _prefetch(self) -> None:
        """Load the conversation on which the cursor rests, so that it opens at once."""
        self._idle.pause()
        if (row := self.grid.current) and row.step_count <= _MOST_STEPS_PREFETCHED and self.screen.is_active:
            self._fetch_transcript.start(lambda reader: load_around(reader, row.conversation_id, Window(1)))

    def _hand_over(self, transcript: Transcript) -> None:
        self.post_message(self.Prefetched(transcript))


def _turn_count(row: ConversationRow) -> str:
    return f"{row.turn_count:,}"


def _title(row: ConversationRow) -> Text:
    title = label(row.title) if row.title else Text(f"no text · {short_id(row.conversation_id)}", "absent")
    return Text.assemble((f"{glyphs.FORK} " if row.forked_from else "", "fork"), title)
