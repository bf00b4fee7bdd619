"""The rows that the views hold for some turns. The SQL is plain enough for any backend."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from pydantic_core import from_json

from turnscope_reader.batches import in_batches
from turnscope_reader.queries.sql import Sql, sql, values
from turnscope_reader.transcript.lineage import Lineage, TurnKey, Window, key_among, load_lineages, turn_key
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, Conversation, LlmCall, Message, Step, ToolCall, Turn

STEP_VIEWS: dict[str, type[Step]] = {"agent_runs": AgentRun, "llm_calls": LlmCall, "tool_calls": ToolCall}

_TURNS_AT_ONCE = 2_000
# With more turns than this, a query names only their conversations.
_MOST_NAMED_TURNS = 1_000

SpanKey = tuple[str, str]
"""A trace id and a span id. A span id alone is unique only within its trace."""


@dataclass
class TurnRows:
    turn: Turn
    messages: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def in_order(self) -> list[Message | Step]:
        def place(row: Message | Step) -> tuple[int, float]:
            return (row.position, float("inf")) if isinstance(row, Message) else (row.message_position, row.step_index)

        return sorted([*self.messages, *self.steps], key=place)


class ConversationRows(NamedTuple):
    conversation: Conversation
    turns: list[TurnRows]
    """A fork's inherited turns come first."""


def span_key(row: Turn | Message | Step) -> SpanKey:
    return row.trace_id, row.span_id


def in_turns(keys: Collection[TurnKey]) -> Sql:
    """A condition for any view of turns or steps. It may let other rows through, which `key_among` tells apart."""
    condition = sql("conversation_id IN ({ids})", ids=values({key.conversation_id for key in keys}))
    if len(keys) > _MOST_NAMED_TURNS:
        return condition
    return sql("{condition} AND turn_id IN ({ids})", condition=condition, ids=values({key.turn_id for key in keys}))


def load_rows(reader: Reader, conversation_id: str, window: Window | None = None) -> ConversationRows:
    [lineage] = load_lineages(reader, [conversation_id])
    keys = [lineage.turns[place] for place in lineage.places(window)]
    return ConversationRows(lineage.conversation, list(fetch_turns(reader, keys).values()))


def load_in_batches(
    reader: Reader, conversation_ids: Iterable[str]
) -> Iterator[tuple[list[Lineage], dict[TurnKey, TurnRows]]]:
    """Whole conversations, some two thousand turns at a time."""
    for batch in in_batches(load_lineages(reader, conversation_ids), _TURNS_AT_ONCE, lambda each: len(each.turns)):
        yield batch, fetch_turns(reader, dict.fromkeys(key for lineage in batch for key in lineage.turns))


def fetch_turns(reader: Reader, keys: Collection[TurnKey]) -> dict[TurnKey, TurnRows]:
    """In the order of `keys`, without any turn that has been regrouped or deleted since they were read."""
    if not keys:
        return {}

    def rows(view: str, order: str) -> list[dict[str, object]]:
        table = sql(f"SELECT * FROM {view} WHERE {{scope}} ORDER BY {order}", scope=in_turns(keys)).run(reader)
        return list(table.to_pylist())

    turns = {turn_key(turn): turn for turn in map(Turn.from_row, rows("turns", "turn_index"))}
    found = {key: TurnRows(turns[key]) for key in keys if key in turns}
    for row in rows("messages", "position"):
        if key := key_among(found, row):
            found[key].messages.append(Message.from_row(row))
    # Every LLM call repeats the tools' definitions, which are parsed once.
    parsed = cache(from_json)
    for view, record in STEP_VIEWS.items():
        for row in rows(view, "step_index"):
            if not (key := key_among(found, row)):
                continue
            if isinstance(tools := row.get("tool_definitions"), str):
                step = record.from_row(row | {"tool_definitions": None})
                found[key].steps.append(step.model_copy(update={"tool_definitions": parsed(tools)}))
            else:
                found[key].steps.append(record.from_row(row))
    return found
