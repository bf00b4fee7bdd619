"""What there is to compare in a turn."""

from typing import NamedTuple

from turnscope_reader.ids import Location
from turnscope_reader.transcript.context import fetch_contexts
from turnscope_reader.transcript.entries import ModelCall, ToolUse
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.load import load_transcript, title_of
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import ContextMessage, LlmCall, Turn


class Side(NamedTuple):
    title: str
    turn: Turn
    first_call: LlmCall | None
    context: list[ContextMessage]
    """What the turn's first call was given."""
    tools: list[ToolUse]


def load_side(reader: Reader, location: Location) -> Side:
    transcript = load_transcript(reader, location.conversation_id, Window.at(location))
    entries = transcript.entries
    call = next((entry.call for entry in entries if isinstance(entry, ModelCall) and not entry.depth), None)
    context = fetch_contexts(reader, [call])[call.trace_id, call.span_id] if call else []
    tools = [entry for entry in entries if isinstance(entry, ToolUse)]
    return Side(title_of(transcript.conversation), transcript.turns[0], call, context, tools)
