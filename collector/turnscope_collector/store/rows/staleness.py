"""What is still to be derived."""

from turnscope_collector.store.rows.types import Instant, Row


class StaleRow(Row):
    table = "derived.stale_traces"
    trace_key: int


class StaleConversationRow(Row):
    """The findings that compare this conversation's turns are out of date, for those that started since then."""

    table = "derived.stale_conversations"
    conversation_id: str
    since_at: Instant
