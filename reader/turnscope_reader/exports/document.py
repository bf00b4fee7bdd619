"""A conversation as one JSON object: the rows of the views, each inside what it belongs to."""

from typing import Any

from turnscope_reader.exports.loading import Recorded
from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.records import AgentRun, LlmCall, Record, ToolCall

_STEP_VIEWS = {"agent_runs": AgentRun, "llm_calls": LlmCall, "tool_calls": ToolCall}


def as_document(recorded: Recorded) -> dict[str, Any]:
    return recorded.conversation.model_dump(mode="json") | {"turns": list(map(_turn, recorded.turns))}


def _turn(rows: TurnRows) -> dict[str, Any]:
    steps = {view: [_row(step) for step in rows.steps if isinstance(step, kind)] for view, kind in _STEP_VIEWS.items()}
    return rows.turn.model_dump(mode="json") | {"messages": list(map(_row, rows.messages))} | steps


def _row(record: Record) -> dict[str, Any]:
    return record.model_dump(mode="json", exclude={"conversation_id", "turn_id"}, exclude_unset=True)
