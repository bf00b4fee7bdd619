"""The rows that the views hold for one conversation. The SQL is plain enough for any backend."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json

from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, LlmCall, Message, Step, ToolCall, Turn

if TYPE_CHECKING:
    import pyarrow as pa


class Tables(NamedTuple):
    turns: pa.Table
    messages: pa.Table
    agent_runs: pa.Table
    llm_calls: pa.Table
    tool_calls: pa.Table


@dataclass
class TurnRows:
    turn: Turn
    messages: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def in_order(self) -> list[Message | Step]:
        def place(row: Message | Step) -> tuple[int, float]:
            return (row.position, float("inf")) if isinstance(row, Message) else (row.message_position, row.step_index)

        return sorted([*self.messages, *self.steps], key=place)


def fetch_tables(reader: Reader, conversation_id: str) -> Tables:
    def rows(view: str, order: str) -> pa.Table:
        return reader.sql(f"SELECT * FROM {view} WHERE conversation_id = ? ORDER BY {order}", [conversation_id])

    steps = [rows(view, "turn_id, step_index") for view in ("agent_runs", "llm_calls", "tool_calls")]
    return Tables(rows("turns", "turn_index"), rows("messages", "turn_id, position"), *steps)


def by_turn(tables: Tables) -> list[TurnRows]:
    messages: dict[str, list[Message]] = defaultdict(list)
    for row in tables.messages.to_pylist():
        messages[row["turn_id"]].append(Message.from_row(row))
    steps: dict[str, list[Step]] = defaultdict(list)
    for step in (
        *map(AgentRun.from_row, tables.agent_runs.to_pylist()),
        *_llm_calls(tables.llm_calls),
        *map(ToolCall.from_row, tables.tool_calls.to_pylist()),
    ):
        steps[step.turn_id].append(step)
    turns = map(Turn.from_row, tables.turns.to_pylist())
    return [TurnRows(turn, messages[turn.turn_id], steps[turn.turn_id]) for turn in turns]


def _llm_calls(table: pa.Table) -> list[LlmCall]:
    """Every call repeats the tools' definitions, which are parsed once."""
    parsed = cache(lambda text: from_json(text) if text else None)
    return [
        LlmCall.from_row(row | {"tool_definitions": None}).model_copy(
            update={"tool_definitions": parsed(row["tool_definitions"])}
        )
        for row in table.to_pylist()
    ]
