"""A message's words are stored once, as its `text`. Its parts and its tool calls' results quote them by position."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Raw

from turnscope_collector import jsontext
from turnscope_collector.normalised.message import TEXT, TOOL_RESULT, Message
from turnscope_collector.store.content.packing import GAP

_SHORTEST = 48
_QUOTED_FIELDS = {TEXT: "content", TOOL_RESULT: "response"}


class Quote(NamedTuple):
    words: str
    start: int
    """In characters, from 1."""
    part_index: int


def quotes(message: Message) -> Iterator[Quote]:
    """Where the parts' longer contents stand in the message's text."""
    if message.text is None:
        return
    end = 0
    for index, part in enumerate(message.parts):
        if (field := _QUOTED_FIELDS.get(part["type"])) and (value := part.get(field)) is not None:
            words = jsontext.as_text(value)
            if len(words) >= _SHORTEST and (start := message.text.find(words, end)) >= 0:
                end = start + len(words)
                yield Quote(words, start + 1, index)


def quoting_parts(message: Message) -> bytes:
    """The parts as JSON, with `[start,length,is_string]` between two gaps in place of each quote."""
    if not (found := list(quotes(message))):
        return message.parts_json
    parts = message.parts.copy()
    for words, start, index in found:
        field = _QUOTED_FIELDS[parts[index]["type"]]
        place = b"[%d,%d,%d]" % (start, len(words), type(parts[index][field]) is str)
        parts[index] = {**parts[index], field: Raw(GAP + place + GAP)}
    return jsontext.encode(parts)
