"""Reads lists of `{role, parts}` messages, as the GenAI conventions define them.

Every LLM call repeats the history, so each distinct message is parsed once and then recognised by its hash.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import Any

from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import providers
from turnscope_collector.normalised.message import (
    ASSISTANT,
    REASONING,
    SYSTEM,
    TEXT,
    TOOL,
    TOOL_CALL,
    TOOL_DEFINITIONS,
    TOOL_RESULT,
    USER,
    Message,
    Part,
    merged,
    message,
    text_message,
)
from turnscope_collector.recent import Recent

Messages = tuple[Message, ...]

_CACHED_BYTES = 2 << 20
_STRUCTURED_SEED = 1
_ROLES = {
    "human": USER,
    **dict.fromkeys(("ai", "model", "agent", "bot", "chatbot"), ASSISTANT),
    "developer": SYSTEM,
    "function": TOOL,
}
_TEXT_FIELDS = {
    TEXT: ("content",),
    REASONING: ("content",),
    TOOL_CALL: ("id", "name"),
    TOOL_RESULT: ("id", "name"),
    **dict.fromkeys(("blob", "uri", "file"), ("modality", "mime_type", "content", "uri", "file_id")),
}
_BLOCK_TYPES = (REASONING, *providers.PART_TYPES)
# turnscope gives these fields a meaning, so a producer's own use of them is set aside.
_RESERVED_FIELDS = ("outcome", "cut")


def standard_part(raw: Any) -> Part:
    if type(raw) is not dict:
        return {"type": TEXT, "content": jsontext.as_text(raw)}
    kind = values.text(raw.get("type"))
    if kind not in _TEXT_FIELDS:
        raw = providers.conventional_part(raw)
        kind = values.text(raw.get("type")) or "unknown"
    part = {key: value for key, value in raw.items() if value is not None} if None in raw.values() else raw.copy()
    part["type"] = kind
    if kind == TOOL_CALL:
        if "arguments" in part:
            part["arguments"] = jsontext.structured(part["arguments"])
    elif kind == TOOL_RESULT:
        if "result" in part and "response" not in part:
            part["response"] = part.pop("result")
    elif "text" in part and "content" not in part and kind in (TEXT, REASONING):
        # OpenAI's Assistants API puts the words beside their annotations.
        words = part.pop("text")
        part["content"] = values.mapping(words).get("value", words)
    for key in _TEXT_FIELDS.get(kind, ()):
        if key in part and type(part[key]) is not str:
            part[key] = jsontext.dumps(part[key])
    for key in _RESERVED_FIELDS:
        if key in part:
            part[f"producer_{key}"] = part.pop(key)
    return part


def standard_role(role: str, part: Part) -> str:
    return TOOL if part["type"] == TOOL_RESULT else role


class MessageReader:
    """A dialect says where its producer departs from the conventions.

    `respell` sees each message first. `placeholder` is the text that the producer sends in place of withheld words.
    """

    def __init__(
        self,
        read_part: Callable[[Any], Part] = standard_part,
        role_of: Callable[[str, Part], str] = standard_role,
        respell: Callable[[providers.Raw], providers.Raw] | None = None,
        placeholder: str | None = None,
    ) -> None:
        self._respell = respell
        self._placeholder = placeholder
        self._read_part = read_part
        self._role_of = role_of
        self._parsed: Recent[int, Messages] = Recent(_CACHED_BYTES)

    def attribute(self, span: Span, key: str, role: str = USER) -> Messages | None:
        """The messages in an attribute, or None if it is absent. `role` is for those that name none."""
        items = self.attribute_items(span, key, role)
        return None if items is None else tuple(chain.from_iterable(items))

    def attribute_items(self, span: Span, key: str, role: str = USER) -> Sequence[Messages] | None:
        """What each item of the attribute's list became: an item that mixes roles is several messages."""
        value = span.attributes.get(key)
        if type(value) is not str or not (items := span.items(key)):
            return None if value is None else self._items(value, role)
        return self.split_items(items, role)

    def split_items(self, items: jsontext.Items, role: str = USER) -> Sequence[Messages]:
        """A history is replayed with every call, so only the items that are new are parsed."""
        found: list[Any] = self._parsed.get_all(items.digests)
        if None in found:
            for index in [index for index, known in enumerate(found) if known is None]:
                found[index] = self._parse(items, index, role)
        return found

    def value(self, value: Any, role: str = USER) -> Messages:
        """The messages in a structure, JSON text or plain text."""
        return tuple(chain.from_iterable(self._items(value, role)))

    def item(self, raw: Any, role: str = USER) -> Messages:
        if type(raw) is not dict:
            raw = {"parts": [raw]}
        elif self._respell:
            raw = self._respell(raw)
        if "parts" not in raw:
            raw = providers.conventional_message(raw)
        elif "tool_calls" in raw or raw.get("role") == TOOL:
            raw = providers.with_tool_parts(raw)
        if "role" in raw:
            # An enum may be printed with its class, as in MessageRole.USER.
            role = (values.text(raw["role"]) or role).rpartition(".")[2].lower()
            role = _ROLES.get(role, role)
        finish_reason = values.text(raw.get("finish_reason"))
        parts = [self._read_part(part) for part in values.listed(content_blocks(raw["parts"]))]
        if self._placeholder:
            parts = [
                {key: value for key, value in part.items() if key == "type" or value != self._placeholder}
                for part in parts
            ]
        if len(parts) == 1:
            return (message(self._role_of(role, parts[0]), parts, finish_reason),)
        runs = groupby(parts, lambda part: self._role_of(role, part))
        return tuple([message(own, list(run), finish_reason) for own, run in runs])

    def _parse(self, items: jsontext.Items, index: int, role: str) -> Messages:
        text = str(items.texts[index], "utf-8")
        try:
            raw = jsontext.loads(text)
        except ValueError:
            raw = text
        messages = self.item(raw, role)
        if type(raw) is dict and raw.get("role"):
            self._parsed.put(items.digests[index], messages, len(text))
        return messages

    def _items(self, value: Any, role: str) -> list[Messages]:
        parsed = jsontext.structured(value)
        if type(parsed) is str and parsed.lstrip().startswith("[{"):
            return [(message(role, [{"type": TEXT, "content": parsed, "cut": True}]),)]
        if parsed == "":
            return []
        return [self._structured_item(raw, role) for raw in values.listed(parsed) if raw is not None]

    def _structured_item(self, raw: Any, role: str) -> Messages:
        encoded = jsontext.encode((role, raw))
        if (messages := self._parsed.get(digest := xxh3_64_intdigest(encoded, _STRUCTURED_SEED))) is None:
            self._parsed.put(digest, messages := self.item(raw, role), len(encoded))
        return messages


def content_blocks(content: Any) -> Any:
    """A message's content, as the list of typed blocks that it spells if it is the JSON text of one."""
    blocks = jsontext.structured(content)
    is_typed = (
        type(blocks) is list and blocks and all(values.mapping(block).get("type") in _BLOCK_TYPES for block in blocks)
    )
    return blocks if is_typed else content


def one_reply(outputs: Messages | None) -> Messages:
    """An LLM call's output as one message. Its elements are the pieces of a reply, or choices between replies."""
    if not outputs or len(outputs) == 1:
        return outputs or ()
    # Some producers repeat the whole history before the reply.
    start = max((number for number, each in enumerate(outputs, 1) if each.role in (USER, SYSTEM)), default=0)
    outputs = outputs[start:] or outputs
    if sum(1 for output in outputs if output.text and output.finish_reason) < 2:
        return (merged(outputs),)
    first, *others = outputs
    alternatives = [{"type": "alternative_choice", "parts": other.parts} for other in others]
    return (message(first.role, [*first.parts, *alternatives], first.finish_reason),)


def instructions(value: Any) -> Message | None:
    """System instructions are a list of parts, not of messages."""
    return _instructions(jsontext.as_text(value)) if value else None


def tool_definitions(value: Any) -> Message | None:
    return _tool_definitions(jsontext.as_text(value)) if value else None


@lru_cache(64)
def _instructions(text: str) -> Message | None:
    parsed = jsontext.structured(text)
    found = message(SYSTEM, [standard_part(part) for part in (parsed if type(parsed) is list else [text])])
    return found if found.text else None


@lru_cache(64)
def _tool_definitions(text: str) -> Message:
    return text_message(TOOL_DEFINITIONS, jsontext.dumps(jsontext.structured(text)))
