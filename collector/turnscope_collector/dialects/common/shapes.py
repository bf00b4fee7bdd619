"""Finds the messages in a value by its shape, whichever attribute held it.

Each function gives raw messages for a `MessageReader`, and none for a value that holds no message. A bare string is
no message here: only the caller knows whether it is a prompt.
"""

import re
from typing import Any, NamedTuple

from turnscope_collector.dialects.common import chunks, providers, spellings
from turnscope_collector.dialects.reprs import CLASS, is_repr
from turnscope_collector.dialects.values import listed, mapping, structure, unquoted

Raw = dict[str, Any]

_MAX_ENVELOPES = 5
_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "tool", "function")
_BODIES = frozenset(("content", "parts", "blocks", "contents", "text", *providers.TOOL_CALL_KEYS))
_PASCAL_CASE_KEYS = ("Role", "Messages", "Choices")
_OWN_DATA_KEYS = ("arguments", "args", "result")
_PROMPT_PARTS = {"system-prompt": "system", "user-prompt": "user"}
_REQUEST_KEYS = ("messages", "contents", "input", "inputs", "items", "prompt", "kwargs", "args", "request", "body")
_RESPONSE_KEYS = ("message", "messages", "replies", "output", "outputs", "response", "result", "content", "body")
_MODEL_KEYS = ("model", "modelId", "model_id", "model_name", "modelVersion", "model_version")
_PROMPT_KEYS = ("input", "question", "query", "prompt", "user_input", "user_message", "message", "task", "query_str")
_PROMPT_ENDING = re.compile(r"(?<!system )(?<!error )\b(input( text)?|question|query|prompt|message|^contents?|^text)$")
_ANSWER_KEYS = ("output", "answer", "final_output", "response", "result", "raw", "reply", "content", "text")
_GENERATED_KEYS = ("generated_text", "generation", "outputText")
_COMPLETION_KEYS = ("text", "content", "completion", "response", "output", "output_text", *_GENERATED_KEYS)
_COMPLETION_MARKS = ("usage", "model", "finish_reason", "finishReason", "stop_reason", "raw", "warnings")


class Found(NamedTuple):
    messages: list[Any]
    envelope: Raw
    """The fields round the messages, such as a request's tools or a response's usage. Inner ones win."""


def parsed(value: Any) -> Any:
    """The structure that a value spells: as JSON, perhaps encoded twice, as a repr, or as a stream of chunks."""
    if type(value) is str and value.startswith(("data:", "event:")):
        return chunks.joined(chunks.from_event_stream(value)) or value
    if type(value) is str and value.startswith(('"[{', '"{')):
        value = unquoted(value)
    if type(value := structure(value)) is str:
        return (value.startswith('{"') and chunks.joined(chunks.from_lines(value))) or value
    first = mapping(value[0] if type(value) is list and value else value)
    return value if first.keys().isdisjoint(_PASCAL_CASE_KEYS) else _in_camel_case(value)


def unwrapped(value: Any) -> Any:
    """Without what a tracer puts round any value: JSON's quotes, a list of one text, or a `type` beside it."""
    if type(value) is not str or value.startswith(('["', '{"type"')):
        inside = structure(value)
        if type(inside) is list and len(inside) == 1 and type(inside[0]) is str:
            return inside[0]
        if mapping(inside).keys() == {"type", "value"}:
            return inside["value"]
    return unquoted(value)


def model(fields: Raw) -> str | None:
    """The model that a request or a response names."""
    return next((fields[key] for key in _MODEL_KEYS if type(fields.get(key)) is str and fields[key]), None)


def request(value: Any, depth: int = 0) -> Found:
    """A list of messages, or a request or a function's arguments round one."""
    value = parsed(value)
    if found := _messages(value):
        return Found(found, {})
    if depth < _MAX_ENVELOPES:
        fields = mapping(value)
        inside = value[:3] if type(value) is list else [fields[key] for key in _REQUEST_KEYS if key in fields]
        for each in inside:
            if (inner := request(each, depth + 1)).messages:
                return Found(inner.messages, mapping(fields.get("kwargs")) | fields | inner.envelope)
    return Found([], mapping(value))


def response(value: Any, depth: int = 0) -> Found:
    """Messages, a whole completion or its chunks, or an envelope round any of them."""
    value = parsed(value)
    if type(value) is list:
        value = chunks.joined([*map(structure, value)]) or value
    fields = mapping(value)
    if choices := listed(fields.get("choices") or fields.get("candidates") or fields.get("generations")):
        return _choices(choices[0] if type(choices[0]) is list else choices, fields)
    if found := _messages(value):
        return Found(found, _details(mapping(found[-1])))
    if _are_blocks(value):
        return Found([{"role": "assistant", "content": value}], {})
    if type(value) is list and value and all(providers.is_tool_call(mapping(structure(each))) for each in value):
        return Found([{"role": "assistant", "tool_calls": [*map(structure, value)]}], {})
    generated = mapping(next(iter(listed(fields.get("results", value))), None))
    if any(key in generated for key in _GENERATED_KEYS) and (said := completion(generated)):
        return Found([said], fields | generated)
    if depth < _MAX_ENVELOPES:
        inside = value[:1] if type(value) is list else [fields[key] for key in _RESPONSE_KEYS if key in fields]
        inside += [each for key, each in fields.items() if key.endswith(("_message", "Message"))]
        for each in inside:
            if (inner := response(each, depth + 1)).messages:
                return Found(inner.messages, inner.envelope | fields)
    return Found([], fields)


def prompt(value: Any, depth: int = 0) -> str | None:
    """The words among a function's arguments, or in a request with no messages."""
    if type(value := parsed(value)) is str or depth == _MAX_ENVELOPES:
        return _words(value)
    if type(value) is list:
        return max(filter(None, [prompt(each, depth + 1) for each in value]), key=len, default=None)
    fields = {key: each for key, each in mapping(value).items() if each and key != CLASS}
    keys = [key for key in (*_PROMPT_KEYS, "inputs", "kwargs", "args") if key in fields]
    keys = keys or [key for key in fields if _PROMPT_ENDING.search(spellings.words(key))]
    only = [key for key in fields if len(fields) == 1 and not key.lower().endswith(("id", "model"))]
    return next(filter(None, (prompt(fields[key], depth + 1) for key in keys or only)), None)


def answer(value: Any, depth: int = 0) -> str | None:
    """The words in what a function returned."""
    if type(structured := parsed(value)) is str:
        return _words(structured)
    fields = mapping(structured) if depth < _MAX_ENVELOPES else {}
    keys = [key for key in (*_ANSWER_KEYS, "outputs") if key in fields]
    # A string inside an envelope is the answer even if it spells JSON.
    found = (fields[key] if type(fields[key]) is str else answer(fields[key], depth + 1) for key in keys)
    return next(filter(None, found), None)


def completion(fields: Raw) -> Raw | None:
    """The reply in a completion that has no role. An object with other fields is the model's structured output."""
    calls = fields.get("tool_calls", fields.get("toolCalls"))
    if len(fields) == 1 or calls is not None or any(key in fields for key in (*_COMPLETION_MARKS, *_GENERATED_KEYS)):
        words = next((fields[key] for key in _COMPLETION_KEYS if type(fields.get(key)) is str), "")
        if words or calls:
            return {"role": "assistant", "content": words, "tool_calls": calls}
    return None


def with_blocks_parsed(raw: Raw) -> Raw:
    """An event's attributes are flat, so a message's blocks may come as JSON text."""
    content = raw.get("content")
    if type(content) is str and content.startswith('[{"') and _are_blocks(blocks := structure(content)):
        return {**raw, "content": blocks}
    if type(content) is list and content and all(providers.is_tool_call(mapping(structure(each))) for each in content):
        return {**raw, "content": "", "tool_calls": [*map(structure, content)]}
    return raw


def _in_camel_case(value: Any) -> Any:
    """As .NET and Go write a structure's fields when they are not told otherwise."""
    if type(value) is list:
        return [*map(_in_camel_case, value)]
    if type(value) is not dict:
        return value
    fields = {key[:1].lower() + key[1:]: each for key, each in value.items()}
    return {key: each if key in _OWN_DATA_KEYS else _in_camel_case(each) for key, each in fields.items()}


def _words(value: Any) -> str | None:
    """A structure that could not be parsed is nobody's words."""
    return value if type(value) is str and value and not is_repr(value) else None


def _choices(choices: list[Any], fields: Raw) -> Found:
    replies, details = [], {}
    for choice in map(mapping, choices):
        said = _message(choice.get("message") or choice.get("delta") or choice.get("content"), "assistant")
        details = _details(said or {}) | mapping(choice.get("generation_info")) | choice
        reason = details.get("finish_reason") or details.get("finishReason")
        if said or "text" in choice:
            replies.append({"finish_reason": reason, **(said or {"role": "assistant", "content": choice["text"]})})
    return Found(replies, mapping(fields.get("llm_output")) | details | fields)


def _details(message: Raw) -> Raw:
    """LangChain and Haystack keep a response's fields on its message, and Anthropic's response is a message."""
    return message | mapping(message.get("response_metadata") or message.get("meta"))


def _messages(value: Any) -> list[Any]:
    items = listed(value)
    if single := _pair(items):
        return [single]
    items = [each for item in items for each in _by_part(item)]
    found = [_message(item) for item in items]
    if not any(found):
        return []
    return [message or item for message, item in zip(found, items, strict=True) if item is not None]


def _by_part(raw: Any) -> list[Any]:
    """Pydantic AI's own messages have no role: each part of a request says what it is."""
    kind, parts = mapping(raw).get("kind"), listed(mapping(raw).get("parts"))
    if not parts or kind not in ("request", "response"):
        return [raw]
    if kind == "response":
        return [{**raw, "role": "assistant"}]
    roles = [_PROMPT_PARTS.get(str(mapping(part).get("part_kind"))) for part in parts]
    return [
        {"role": role, "content": part.get("content")} if role else {"role": "tool", "parts": [part]}
        for role, part in zip(roles, parts, strict=True)
    ]


def _message(raw: Any, role: str | None = None) -> Raw | None:
    if type(raw := structure(raw)) is not dict:
        return _pair(raw)
    if "role" in raw and not raw.keys().isdisjoint(("content", "parts")):
        return raw
    if "message.role" in raw:
        return {key.removeprefix("message."): each for key, each in raw.items()}
    # LangChain serialises a message as {"lc": 1, "id": [..., class], "kwargs": ...} or {"type": ..., "data": ...}.
    fields = mapping(raw.get("kwargs" if "lc" in raw else "data")) or raw
    class_name = listed(raw.get("id"))[-1:] if "lc" in raw else [raw.get(CLASS)]
    named = [
        *map(fields.get, ("role", "type", "messageType")),
        raw.get("type"),
        *class_name,
        fields.get("author"),
        role,
    ]
    role = next(filter(None, map(_role, named)), None)
    if role and not fields.keys().isdisjoint(_BODIES):
        return {**fields, "role": role}
    if "role" in raw or providers.is_responses_item(raw):
        return raw
    if len(raw) == 1:
        [(key, body)] = raw.items()
        return _message(body) if key == "message" else _pair([key, body])
    return None


def _role(name: Any) -> str | None:
    role = name.lower().removesuffix("chunk").removesuffix("message") if type(name) is str else None
    return role if role in _ROLES else None


def _pair(raw: Any) -> Raw | None:
    is_pair = type(raw) is list and len(raw) == 2 and raw[0] in _ROLES and type(raw[1]) is str
    # {"model": name} is far more often a request's setting than Gemini's reply.
    return {"role": raw[0], "content": raw[1]} if is_pair and raw[0] not in ("model", "tool", "function") else None


def _are_blocks(value: Any) -> bool:
    return type(value) is list and bool(value) and all(providers.is_block(mapping(each)) for each in value)
