"""A large message's parts, cut down to what a transcript shows until one of them is opened."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.normalised.message import Message, Part

_LARGE_MESSAGE_BYTES = 64_000
_LONGEST_FIELD = 4000


def parts_preview(message: Message) -> bytes | None:
    """The parts as JSON, or None if the message is small enough to be read whole."""
    if len(message.parts_json) <= _LARGE_MESSAGE_BYTES:
        return None
    return jsontext.encode(list(map(_part_preview, message.parts)))


def _part_preview(part: Part) -> Part:
    """A long field becomes the start of its text. A blob's content becomes null, as its start shows nothing."""
    cut: dict[str, Any] = {}
    omitted_bytes = 0
    for name, value in part.items():
        if len(text := jsontext.as_text(value)) > _LONGEST_FIELD:
            start = "" if (part["type"], name) == ("blob", "content") else text[:_LONGEST_FIELD]
            cut[name] = start or None
            omitted_bytes += len(text.encode()) - len(start.encode())
    return {**part, **cut, "omitted_bytes": omitted_bytes} if cut else part
