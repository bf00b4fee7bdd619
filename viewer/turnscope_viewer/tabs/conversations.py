"""The list of conversations."""

from rich.text import Text
from textual import on

from turnscope_reader.formatting import UNKNOWN, short_id
from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import ConversationRow, Listing, Order, list_conversations
from turnscope_reader.queries.lookups import Counts
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.reader import Reader
from turnscope_viewer.messages import Ready
from turnscope_viewer.tabs.list_tab import ListTab
from turnscope_viewer.tabs.read_ahead import ReadAhead
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Column, Grid

_IDLE_SECONDS = 0.12
# Under steady traffic the rows change too often for reading ahead to be of use.
_QUIET_SECONDS = 3


class ConversationsTab(ListTab[ConversationRow]):
    TITLE = "Conversations"
    NOUN = "conversation"
    ID_FIELD = "conversation_id"

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Conversation", _title, 12, grows=7, field="title"),
                Column("Agent", lambda row: row.agent_name or UNKNOWN, 9, grows=1, hide_below=70, field="agent_name"),
                Column("Turns", _turn_count, 6, is_number=True, hide_below=90, field="turn_count"),
            ]
        )
        self._read_ahead = ReadAhead(self, self.grid)
        self._is_reload = False

    def on_mount(self) -> None:
        self._idle = self.set_interval(_IDLE_SECONDS, self._load_ahead, pause=True)
        self._quiet = self.set_interval(_QUIET_SECONDS, self._load_ahead, pause=True)

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[ConversationRow]:
        return list_conversations(reader, filter, order)

    def location(self, row: ConversationRow) -> Location:
        return Location(row.conversation_id, row.hit_turn_id)

    def total(self, counts: Counts) -> int:
        return counts.conversations

    def ready(self, row: ConversationRow) -> Ready | None:
        return self._read_ahead.get(row)

    def apply(self, filter: Filter) -> None:
        self._is_reload = False
        self._read_ahead.stop()
        super().apply(filter)

    @on(Grid.Moved)
    def _moved(self) -> None:
        self._idle.reset()

    @on(Tab.Loaded)
    def _loaded(self) -> None:
        if not self.is_partial:
            (self._quiet if self._is_reload else self._idle).reset()
            self._is_reload = True

    def _load_ahead(self) -> None:
        self._idle.pause()
        self._quiet.pause()
        self._read_ahead.load()


def _turn_count(row: ConversationRow) -> str:
    return f"{row.turn_count:,}"


def _title(row: ConversationRow) -> Text:
    title = label(row.title) if row.title else Text(f"no text · {short_id(row.conversation_id)}", "absent")
    return Text.assemble((f"{glyphs.FORK} " if row.forked_from else "", "fork"), title)
