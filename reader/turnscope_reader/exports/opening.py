"""What a turn started from: its prompt, and the history before that.

The history is not simply the earlier turns. An application may leave out a turn that failed, or add examples.
"""

from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from turnscope_reader.exports.dialogue import (
    NoContentError,
    Utterance,
    dialogue_of,
    own_calls,
    require_content,
    said_in,
)
from turnscope_reader.exports.pydantic_ai.reported_history import is_pydantic_ai, reported_history
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.transcript.context import Contexts
from turnscope_reader.transcript.rows import TurnRows, span_key
from turnscope_schemas.parts import Part, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import ContextMessage, LlmCall


class Opening(NamedTuple):
    history: list[Utterance]
    prompt: list[Part]
    results: list[ToolResultPart]
    """In a turn that resumes a paused one, the answers to the calls that were waiting."""


def opening_of(
    attributes_of: SpanAttributes,
    turns: Sequence[TurnRows],
    context: Sequence[ContextMessage],
    *,
    is_untrimmed: bool = False,
) -> Opening:
    """For the last of these turns, whose first LLM call was given `context`.

    The history is as the model got it, or if `is_untrimmed`, as it was before any history processor.
    """
    last = turns[-1]
    said = [utterance for utterance in said_in([last]) if utterance.role != "system"]
    require_content(said, last.turn)
    resuming = list(takewhile(lambda utterance: utterance.role == "tool", said))
    results = [part for utterance in resuming for part in utterance.parts if isinstance(part, ToolResultPart)]
    asking = takewhile(lambda utterance: utterance.role == "user", said[len(resuming) :])
    prompt = [part for utterance in asking for part in utterance.parts]

    history = _before_prompt(context, prompt, results)
    if is_pydantic_ai(last.turn) and (reported := reported_history(attributes_of, turns)):
        own = list(takewhile(lambda each: each.turn is not last.turn or each.role == "system", reported))
        # The run reports its history at the end, when a processor may have trimmed it further.
        history = own if len(_replies(own)) >= len(_replies(history)) else history
    elif not _replies(history) and (earlier := _ended_well(turns[:-1])):
        # The provider held the history, or the producer records only what is new.
        history = dialogue_of(earlier)
    if is_untrimmed and _has_lost_replies(history, earlier := _ended_well(turns[:-1])):
        history = reported_history(attributes_of, earlier) or dialogue_of(earlier)
    if history:
        require_content(history, last.turn)
    if not (prompt or results or is_pydantic_ai(last.turn)):
        raise NoContentError(last.turn, "has no prompt")
    return Opening(history, prompt, results)


def opening_calls(rows: TurnRows) -> list[LlmCall]:
    """The turn's first call whose context was recorded, if it has one."""
    return [call for call in own_calls(rows) if call.context_length][:1]


def opening_context(rows: TurnRows, contexts: Contexts) -> Sequence[ContextMessage]:
    return [message for call in opening_calls(rows) for message in contexts.get(span_key(call), ())]


def _before_prompt(
    context: Sequence[ContextMessage], prompt: Sequence[Part], results: Sequence[ToolResultPart]
) -> list[Utterance]:
    given = [Utterance(message.role, message.parts) for message in context]
    end = max((place + 1 for place, each in enumerate(given) if each.role == "assistant"), default=0)
    resumed = {result.id for result in results}
    latest = [
        Utterance(each.role, [part])
        for each in given[end:]
        for part in each.parts
        if not (isinstance(part, ToolResultPart) and part.id in resumed)
    ]
    asked = [each for each in latest if each.role == "user"]
    # If these do not end with the prompt, the application reworded it, and they all stand for it.
    if [each.parts[0] for each in asked[len(asked) - len(prompt) :]] == list(prompt):
        asked = asked[len(asked) - len(prompt) :]
    return given[:end] + [each for each in latest if not any(each is part for part in asked)]


def _ended_well(turns: Sequence[TurnRows]) -> list[TurnRows]:
    """Without the failed turns at the end, which an application tries again from the history before them."""
    return list(dropwhile(lambda rows: rows.turn.status != "ok", reversed(turns)))[::-1]


def _has_lost_replies(history: Sequence[Utterance], earlier: Sequence[TurnRows]) -> bool:
    """A history that merely stops early was taken from an earlier turn, and has lost nothing."""
    kept, said = _replies(history), _replies(said_in(rows for rows in earlier if rows.turn.status == "ok"))
    if not kept:
        return bool(said) and any(utterance.role != "system" for utterance in history)
    return bool(said) and kept != said[: len(kept)] and kept[-len(said) :] != said


def _replies(utterances: Sequence[Utterance]) -> list[list[str | None]]:
    return [
        [
            part.content if isinstance(part, TextPart) else part.name
            for part in utterance.parts
            if isinstance(part, TextPart | ToolCallPart)
        ]
        for utterance in utterances
        if utterance.role == "assistant" and utterance.parts
    ]
