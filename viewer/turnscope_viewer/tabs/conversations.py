"""The list of conversations."""

from rich.text import Text

from turnscope_schemas.reader import Reader
from turnscope_viewer.formatting import UNKNOWN, short_id
from turnscope_viewer.queries.filters import Filter
from turnscope_viewer.queries.listing import ConversationRow, Listing, Order, list_conversations
from turnscope_viewer.queries.lookups import Census, Location
from turnscope_viewer.rendering import glyphs
from turnscope_viewer.rendering.canvas import label
from turnscope_viewer.tabs.listed import ListedTab
from turnscope_viewer.widgets.grid import Column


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

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[ConversationRow]:
        return list_conversations(reader, filter, order)

    def location(self, row: ConversationRow) -> Location:
        return Location(row.conversation_id, row.hit_turn_id)

    def total(self, census: Census) -> int:
        return census.conversations


def _title(row: ConversationRow) -> Text:
    title = label(row.title) if row.title else Text(f"no text · {short_id(row.conversation_id)}", "absent")
    return Text.assemble((f"{glyphs.FORK} " if row.forked_from else "", "fork"), title)
