"""A message in the shape of the GenAI conventions, with the hashes that storing and linking need."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext

Part = dict[str, Any]
"""One of the shapes in `turnscope_schemas.parts`."""

USER, ASSISTANT, TOOL, RETRY, SYSTEM = "user", "assistant", "tool", "retry", "system"
TOOL_DEFINITIONS = "tool_definitions"
"""The role under which a list of tools is kept, since it repeats just as messages do."""

TEXT, REASONING, TOOL_CALL, TOOL_RESULT = "text", "reasoning", "tool_call", "tool_call_response"


class Message(Struct, frozen=True, eq=False, gc=False):
    role: str
    parts: list[Part]
    parts_json: bytes
    digest: int
    """A hash of the role and the parts."""
    text: str | None
    reasoning: str | None
    calls_tools: bool
    marks: tuple[int, ...] | None
    """Hashes of what a replay cannot respell: the words, and the tools called. None if the words were withheld."""
    dialogue_marks: tuple[int, ...]
    """The marks that are left when an application replays only prompts and answers."""
    finish_reason: str | None
    is_cut: bool
    """The sender cut it short, and its text is the raw JSON that was left."""

    @property
    def is_plain_text(self) -> bool:
        return len(self.parts) == 1 and len(self.parts[0]) == 2 and self.parts[0]["type"] == TEXT and bool(self.text)


def message(role: str, parts: list[Part], finish_reason: str | None = None) -> Message:
    texts: list[str] = []
    thoughts: list[str] = []
    calls: list[str] = []
    withheld = False
    for part in parts:
        kind = part["type"]
        if kind == TEXT:
            if (content := part.get("content")) is None or "cut" in part:
                withheld = True
            if content:
                texts.append(content)
        elif kind == TOOL_CALL:
            calls.append(part.get("id") or part.get("name") or "")
        elif kind == TOOL_RESULT:
            if "response" in part:
                texts.append(jsontext.as_text(part["response"]))
        elif kind == REASONING and part.get("content"):
            thoughts.append(part["content"])
    words, marks = _marks(role, texts, calls) if role in (USER, ASSISTANT) else ((), ())
    parts_json = jsontext.encode(parts)
    return Message(
        role,
        parts,
        parts_json,
        xxh3_64_intdigest(role.encode() + parts_json),
        "\n\n".join(texts) or None,
        "\n\n".join(thoughts) or None,
        bool(calls),
        None if withheld and role in (USER, ASSISTANT) else marks,
        () if calls else words,
        finish_reason,
        withheld and "cut" in parts[0],
    )


def text_message(role: str, text: str) -> Message:
    return message(role, [{"type": TEXT, "content": text}])


def merged(messages: Sequence[Message]) -> Message:
    """One message with the parts of several."""
    if len(messages) == 1:
        return messages[0]
    return message(messages[0].role, [part for each in messages for part in each.parts], messages[-1].finish_reason)


def _marks(role: str, texts: list[str], calls: list[str]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if role == ASSISTANT:
        # A streamed answer in several parts is often replayed as one. Two prompts in a row are often joined, too,
        # but as two parts of one message.
        texts = ["".join(texts)]
    seed = len(role)
    words = tuple([xxh3_64_intdigest(word.encode(), seed) for text in texts if (word := text.strip())])
    return words, (words + tuple([xxh3_64_intdigest(call.encode()) for call in calls]) if calls else words)
