"""What there is to compare in a turn."""

from typing import NamedTuple

from turnscope_reader.transcript.context import fetch_contexts
from turnscope_reader.transcript.entries import ModelCall, ToolUse
from turnscope_reader.transcript.load import load_transcript, title_of
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import ContextMessage, LlmCall, Turn


class Side(NamedTuple):
    title: str
    turn: Turn
    first_call: LlmCall | None
    context: list[ContextMessage]
    """What the turn's first call was given."""
    tools: list[ToolUse]


def load_side(reader: Reader, conversation_id: str, turn_id: str) -> Side:
    transcript = load_transcript(reader, conversation_id)
    entries = [entry for entry in transcript.entries if entry.turn.turn_id == turn_id]
    if not entries:
        raise InvalidInputError(f"there is no turn {turn_id} any more")
    call = next((entry.call for entry in entries if isinstance(entry, ModelCall) and not entry.depth), None)
    context = fetch_contexts(reader, [call])[call.trace_id, call.span_id] if call else []
    tools = [entry for entry in entries if isinstance(entry, ToolUse)]
    return Side(title_of(transcript.conversation), entries[0].turn, call, context, tools)
