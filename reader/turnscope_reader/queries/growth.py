"""How a conversation's context grew, call by call."""

from typing import NamedTuple

from turnscope_reader.queries.sql import Sql, sql
from turnscope_reader.queries.trimming import trimmed_calls
from turnscope_schemas.reader import Reader


class CallSize(NamedTuple):
    input_tokens: int
    cache_read_tokens: int | None
    is_compacted: bool
    """It was given less history than the call before knew."""


def context_growth(reader: Reader, conversation_id: str) -> list[CallSize]:
    """Without sub-agents, which have contexts of their own."""
    scope = Sql("conversation_id = ?", (conversation_id,))
    trimmed = sql("SELECT trace_id, span_id FROM {calls}", calls=trimmed_calls(scope)).run(reader).to_pylist()
    compacted = {(row["trace_id"], row["span_id"]) for row in trimmed}
    query = """
        SELECT trace_id, span_id, input_tokens, cache_read_tokens FROM llm_calls
        WHERE {scope} AND depth = 0 AND input_tokens > 0 ORDER BY started_at, step_index"""
    return [
        CallSize(row["input_tokens"], row["cache_read_tokens"], (row["trace_id"], row["span_id"]) in compacted)
        for row in sql(query, scope=scope).run(reader).to_pylist()
    ]
