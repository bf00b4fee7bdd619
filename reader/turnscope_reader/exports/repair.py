"""Providers refuse a history unless each tool call has an id, and a result straight after it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from turnscope_reader.exports.dialogue import Utterance
from turnscope_schemas.parts import Part, ToolCallPart, ToolResultPart

NO_RESULT = "This tool call was interrupted, and has no result."


class _Waiting(NamedTuple):
    reply: int
    asked: ToolCallPart
    """As it was recorded."""
    fixed: ToolCallPart


def repaired(utterances: Sequence[Utterance], notes: list[str]) -> list[Utterance]:
    """Adds a line to `notes` for each result that it makes up or drops."""
    new_ids = (f"call_{number:04}" for number in count(1))
    waiting: list[_Waiting] = []
    results: dict[int, list[Utterance]] = defaultdict(list)
    rest: list[Utterance] = []
    for utterance in utterances:
        if utterance.role == "assistant":
            rest.append(replace(utterance, parts=list(_with_ids(utterance.parts, len(rest), waiting, new_ids))))
            continue
        for part in utterance.parts:
            if not isinstance(part, ToolResultPart):
                continue
            if call := _take(waiting, part):
                result = part.model_copy(update={"id": call.fixed.id, "name": call.fixed.name})
                results[call.reply].append(replace(utterance, role="tool", parts=[result], starts_request=False))
            else:
                notes.append(f"Repaired: dropped a result of {_named(part)}, because its call is not in the history.")
        if others := [part for part in utterance.parts if not isinstance(part, ToolResultPart)]:
            rest.append(replace(utterance, parts=others))
    for reply, asked, fixed in waiting:
        notes.append(f"Repaired: the call of {_named(asked)} had no result, so it was given one that says so.")
        placeholder = ToolResultPart(id=fixed.id, name=fixed.name, response=NO_RESULT)
        results[reply].append(Utterance("tool", [placeholder], rest[reply].turn))
    return [each for index, utterance in enumerate(rest) for each in (utterance, *results.get(index, ()))]


def _with_ids(parts: Sequence[Part], reply: int, waiting: list[_Waiting], new_ids: Iterator[str]) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, ToolCallPart):
            fixed = part.model_copy(update={"id": part.id or next(new_ids), "name": part.name or "unknown"})
            waiting.append(_Waiting(reply, part, fixed))
            yield fixed
        else:
            yield part


def _take(waiting: list[_Waiting], result: ToolResultPart) -> _Waiting | None:
    """The first call that fits, in the latest reply that has one: some providers number each reply's calls afresh."""
    found = None
    for index in reversed(range(len(waiting))):
        reply, asked, _ = waiting[index]
        if found is not None and reply != waiting[found].reply:
            break
        if asked.id == result.id if asked.id and result.id else result.name in (None, asked.name):
            found = index
    return None if found is None else waiting.pop(found)


def _named(part: ToolCallPart | ToolResultPart) -> str:
    return f"{part.name or 'a tool'}{f' ({part.id})' if part.id else ''}"
