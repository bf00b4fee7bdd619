"""The list of conversations."""

from rich.text import Text
from textual import on

from turnscope_reader.formatting import UNKNOWN, short_id
from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import ConversationRow, Listing, Order, list_conversations
from turnscope_reader.queries.lookups import Census
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.load import Transcript, load_transcript
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.tabs.listed import ListedTab
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Column, Grid

_REST_SECONDS = 0.12
# Weaving a longer conversation would make the next keystroke wait.
_MOST_STEPS_AHEAD = 300


class ConversationsTab(ListedTab[ConversationRow]):
    TITLE = "Conversations"
    NOUN = "conversation"
    ID_FIELD = "conversation_id"

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Conversation", _title, 12, grows=7, field="title"),
                Column("Agent", lambda row: row.agent_name or UNKNOWN, 9, grows=1, needs=70, field="agent_name"),
                Column("Turns", lambda row: f"{row.turn_count:,}", 6, is_number=True, needs=90, field="turn_count"),
            ]
        )
        self._fetch_ahead = Fetch(self, self._keep, fail=lambda _: None)

    def on_mount(self) -> None:
        self._rest = self.set_interval(_REST_SECONDS, self._read_ahead, pause=True)

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[ConversationRow]:
        return list_conversations(reader, filter, order)

    def location(self, row: ConversationRow) -> Location:
        return Location(row.conversation_id, row.hit_turn_id)

    def total(self, census: Census) -> int:
        return census.conversations

    @on(Grid.Moved)
    @on(Tab.Loaded)
    def _wait_to_read_ahead(self) -> None:
        self._rest.reset()

    def _read_ahead(self) -> None:
        """Load the conversation on which the cursor rests, so that it opens at once."""
        self._rest.pause()
        if (row := self.grid.current) and row.step_count <= _MOST_STEPS_AHEAD and self.screen.is_current:
            self._fetch_ahead.start(lambda reader: load_transcript(reader, row.conversation_id))

    def _keep(self, transcript: Transcript) -> None:
        self.app.read_ahead = transcript


def _title(row: ConversationRow) -> Text:
    title = label(row.title) if row.title else Text(f"no text · {short_id(row.conversation_id)}", "absent")
    return Text.assemble((f"{glyphs.FORK} " if row.forked_from else "", "fork"), title)
