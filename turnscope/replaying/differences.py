"""Finds the first difference between a request to a model and the recorded one, and puts it in words."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import unified_diff
from hashlib import sha256
from itertools import islice, zip_longest
from typing import Any, NamedTuple, Protocol

from pydantic import JsonValue

from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas.parts import MediaPart, Part, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.pydantic_ai import FRAMING_NOTE

Clean = Callable[[str], str]
"""Takes out of a text what `--ignore` matches."""

_COMPARED_LINES = 200
_SHOWN_LINES = 16
_SHOWN_CHARACTERS = 160


class MessageLike(Protocol):
    @property
    def role(self) -> str: ...

    @property
    def parts(self) -> Sequence[Part]: ...


class Request(NamedTuple):
    """None is what the telemetry did not carry, which is not compared."""

    tools: Mapping[str, JsonValue] | None
    output_schema: JsonValue
    instructions: str | None
    messages: Sequence[MessageLike] | None


class _Item(NamedTuple):
    label: str
    text: str


def canonical(value: JsonValue) -> str:
    """Equal for values that differ only in how their JSON was written."""
    if (parsed := structure(value)) is None:
        return as_text(value)
    return json.dumps(_with_whole_numbers(parsed), indent=2, sort_keys=True, ensure_ascii=False)


def first_difference(recorded: Request, now: Request, clean: Clean) -> str | None:
    for subject, before, after in _pairs(recorded, now):
        if before != after and (before := clean(before)) != (after := clean(after)):
            return f"{subject}\n{text_difference(before, after)}"
    return None


def text_difference(before: str, after: str) -> str:
    """A few lines around the first change, however long the texts and their lines are."""
    old, new = before.splitlines(), after.splitlines()
    first = _first_unlike(old, new)
    column = _first_unlike(old[first], new[first]) if first < min(len(old), len(new)) else 0
    window = slice(max(first - 2, 0), first + _COMPARED_LINES)
    lines = islice(unified_diff(old[window], new[window], n=2, lineterm=""), 3, None)
    shown = [_clipped(line, column) for line in islice(lines, _SHOWN_LINES)]
    return "\n".join([*shown, "  …"] if next(lines, None) else shown)


def _first_unlike(old: Sequence[str], new: Sequence[str]) -> int:
    return next((place for place, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)


def _clipped(line: str, column: int) -> str:
    if line.startswith("@@"):
        return "  …"
    sign, text = line[0], line[1:]
    if len(text) > _SHOWN_CHARACTERS and sign != " " and (start := min(column, len(text)) - _SHOWN_CHARACTERS // 2) > 0:
        text = f"…{text[start:]}"
    return f"{sign} {text[:_SHOWN_CHARACTERS]}{'…' if len(text) > _SHOWN_CHARACTERS else ''}"


def _pairs(recorded: Request, now: Request) -> Iterator[tuple[str, str, str]]:
    if recorded.output_schema is not None:
        yield "the output schema differs", canonical(recorded.output_schema), canonical(now.output_schema)
    if recorded.tools is not None and now.tools is not None:
        yield "the tools on offer differ", "\n".join(sorted(recorded.tools)), "\n".join(sorted(now.tools))
        for name, tool in recorded.tools.items():
            yield f"the definition of the tool {name} differs", canonical(tool), canonical(now.tools.get(name))
    if recorded.messages is None or now.messages is None:
        return
    yield "the instructions differ", _instructions(recorded), _instructions(now)
    for before, after in zip_longest(_items(recorded.messages), _items(now.messages)):
        if before and after and before.label == after.label:
            yield f"{before.label} differs", before.text, after.text
        else:
            old, new = (f"{each.label}: {each.text}" if each else "" for each in (before, after))
            yield "the history differs", old, new


def _instructions(request: Request) -> str:
    """Frameworks differ in whether instructions are a message, and in how they join several."""
    system = [part for each in request.messages or () if each.role == "system" for part in each.parts]
    prompt = _lines(part.content for part in system if isinstance(part, TextPart))
    return prompt if (instructions := _lines([request.instructions])) == prompt else _lines([prompt, instructions])


def _lines(texts: Iterable[str | None]) -> str:
    lines = (line for text in texts for line in (text or "").splitlines())
    return "\n".join(line for line in lines if line.strip() and not line.startswith(FRAMING_NOTE))


def _items(messages: Sequence[MessageLike]) -> Iterator[_Item]:
    """Without thinking and ids, which are only ever sent back as they came."""
    tool_names: dict[str | None, str | None] = {}
    for message in messages:
        speaker = "the model" if message.role == "assistant" else "the user"
        for part in message.parts if message.role != "system" else ():
            if isinstance(part, TextPart) and part.content:
                yield _Item(f"a message from {speaker}", part.content)
            elif isinstance(part, ToolCallPart):
                tool_names[part.id] = part.name
                yield _Item(f"the call of {part.name}", canonical(part.arguments or {}))
            elif isinstance(part, ToolResultPart):
                yield _Item(f"the result of {part.name or tool_names.get(part.id)}", canonical(part.response))
            elif isinstance(part, MediaPart) and (part.content or part.uri):
                digest = sha256((part.content or "").encode()).hexdigest()[:12]
                yield _Item(f"a file from {speaker}", part.uri or f"{part.mime_type}, SHA-256 of its base64 {digest}")


def _with_whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
