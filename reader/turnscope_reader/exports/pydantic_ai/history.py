"""What `all_messages_json()` or `new_messages_json()` would have written for a recorded turn."""

import uuid
from collections.abc import Sequence
from itertools import takewhile

from turnscope_reader.exports import Export
from turnscope_reader.exports.dialogue import Utterance, dialogue_of, own_calls, require_content, said_in
from turnscope_reader.exports.pydantic_ai.messages import MessageWriter
from turnscope_reader.exports.pydantic_ai.releases import drop_later_values
from turnscope_reader.exports.pydantic_ai.reported_history import is_pydantic_ai, reported_history
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.exports.repair import repaired
from turnscope_reader.formatting import plural
from turnscope_reader.transcript.context import fetch_contexts
from turnscope_reader.transcript.lineage import Window, turn_key
from turnscope_reader.transcript.rows import TurnRows, load_rows
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.parts import TextPart
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import ContextMessage
from turnscope_schemas.text import safe_json

NEW_ID = "new"
"""As in Pydantic AI, this asks for a fresh conversation id."""

_NO_SYSTEM_PROMPT = (
    "This history has no system prompt, and Pydantic AI adds none to a history that it is given. If your agent has "
    "a `system_prompt`, give it the ReinjectSystemPrompt capability; `instructions` are sent in any case."
)


def export_history(
    reader: Reader, conversation_id: str, until: int | str = -1, *, only_new: bool = False, fork: str | None = None
) -> Export:
    """The history at the end of the turn `until`, or only that turn's messages. `fork` is the id to go on under."""
    turns = load_rows(reader, conversation_id, Window(until, before=None)).turns
    last, opening = turns[-1].turn, _opening_context(reader, turns[0])
    notes: list[str] = []
    attributes_of = SpanAttributes(reader)
    utterances = reported_history(attributes_of, turns)
    if only_new:
        utterances = [each for each in utterances if each.turn is last] if utterances else dialogue_of(turns[-1:])
    elif utterances:
        notes += _note_of_missing_turns(utterances, turns)
    else:
        utterances = [*_preamble(opening, turns), *dialogue_of(turns)]
    require_content(utterances, last)

    system_prompts = {_system_prompt(opening), _system_prompt(utterances)}
    messages = MessageWriter(attributes_of, turns, system_prompts, notes).messages(repaired(utterances, notes))
    drop_later_values(reader, last, messages)
    if fork is not None:
        new_id = _fork_id(reader, fork)
        messages = [message | {"conversation_id": new_id} for message in messages]
    if not only_new and not any(part["part_kind"] == "system-prompt" for each in messages for part in each["parts"]):
        notes.append(_NO_SYSTEM_PROMPT)
    lines = ",\n ".join(map(safe_json, messages))
    return Export(f"[{lines}]\n".encode(), tuple(dict.fromkeys(notes)))


def _opening_context(reader: Reader, first: TurnRows) -> list[ContextMessage]:
    calls = own_calls(first)[:1]
    return fetch_contexts(reader, calls)[calls[0].trace_id, calls[0].span_id] if calls else []


def _preamble(context: Sequence[ContextMessage], turns: Sequence[TurnRows]) -> list[Utterance]:
    """The system prompt, and what the first turn was given that no recorded turn said."""
    first = turns[0]
    system = [Utterance("system", message.parts) for message in context if message.role == "system" and message.text]
    instructions = next((call.system_instructions for call in own_calls(first) if call.system_instructions), None)
    # Pydantic AI keeps instructions out of the history. For other producers they are its system prompt.
    if instructions and not system and not is_pydantic_ai(first.turn):
        system = [Utterance("system", [TextPart(content=instructions)])]
    given = [message for message in context if message.role != "system"]
    end = max((index + 1 for index, message in enumerate(given) if message.role == "assistant"), default=0)
    if not any(utterance.role == "tool" for utterance in said_in([first])[:1]):
        end += len(list(takewhile(lambda message: message.role == "tool", given[end:])))
    return [*system, *(Utterance(message.role, message.parts) for message in given[:end])]


def _system_prompt(messages: Sequence[ContextMessage] | Sequence[Utterance]) -> str:
    parts = [part for message in messages if message.role == "system" for part in message.parts]
    return "\n\n".join(part.content for part in parts if isinstance(part, TextPart) and part.content)


def _note_of_missing_turns(utterances: Sequence[Utterance], turns: Sequence[TurnRows]) -> list[str]:
    kept = {turn_key(utterance.turn) for utterance in utterances if utterance.turn}
    missing = sum(turn_key(rows.turn) not in kept for rows in turns)
    note = f"This is the history that the run ended with, which lacks {plural(missing, 'earlier turn')}."
    return [note] if missing else []


def _fork_id(reader: Reader, wanted: str) -> str:
    if wanted == NEW_ID:
        return str(uuid.uuid4())
    if not wanted.strip():
        raise InvalidInputError("a fork's id cannot be blank")
    if len(reader.sql("SELECT conversation_id FROM conversations WHERE conversation_id = ?", [wanted])):
        raise InvalidInputError(f"there already is a conversation {wanted}; a fork needs a new id")
    return wanted
