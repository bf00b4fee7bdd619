"""Where a conversation's input tokens went."""

from turnscope_reader import token_split
from turnscope_reader.queries.growth import context_growth
from turnscope_reader.terminal.canvas import Block
from turnscope_reader.transcript.load import title_of
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Conversation, LlmCall
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering.tokens import growth_blocks, split_blocks
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document


class TokensScreen(InnerScreen):
    def __init__(self, conversation: Conversation, call: LlmCall | None) -> None:
        super().__init__()
        self._conversation, self._call = conversation, call

    def on_mount(self) -> None:
        self.top_bar.show("Tokens", title_of(self._conversation))
        Fetch(self, self.query_one(Document).show).start(self._load)

    def _load(self, reader: Reader) -> list[Block]:
        conversation_id = self._conversation.conversation_id
        blocks = split_blocks("This conversation", token_split.of_conversation(reader, conversation_id))
        blocks += growth_blocks(context_growth(reader, conversation_id))
        if self._call:
            blocks += split_blocks("The call at the cursor", token_split.of_call(reader, self._call))
        return blocks[1:]
