"""Respells the messages of providers' APIs and of libraries in the shape of the GenAI conventions."""

from collections.abc import Callable
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.dialects.values import first, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, REASONING, TEXT, TOOL, TOOL_CALL, TOOL_RESULT

Raw = dict[str, Any]

_RESPONSES_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "reasoning")
OTHER_BODIES = ("blocks", "contents", "text", "message")
"""Where some libraries have a message's content."""
_CALL_ID_KEYS = ("toolCallId", "tool_call_id", "callId", "call_id", "id")
TOOL_CALL_KEYS = ("tool_calls", "toolCalls", "function_call", "toolExecutionRequests")


def conventional_message(raw: Raw) -> Raw:
    """`raw` has no `parts`."""
    content = raw.get("content")
    if content is None and "role" in raw:
        content = next((raw[key] for key in OTHER_BODIES if key in raw), None)
    if type(content) is dict and "parts" in content and "role" in content:
        return {**raw, **content}
    if "role" not in raw and is_responses_item(raw):
        kind = raw["type"]
        return {"role": TOOL if kind.endswith("_output") else ASSISTANT, "parts": [_responses_part(kind, raw)]}
    if not raw.keys() & {"role", "content", "tool_calls"}:
        return {"parts": [jsontext.dumps(raw)]}
    call_id = first(raw, ("tool_call_id", "toolCallId", "id"))
    if raw.get("role") in (TOOL, "function") and (call_id or not _holds_results(content)):
        return {"role": TOOL, "parts": [tool_result(call_id, raw.get("name"), plain_result(content))]}
    parts = [] if content == "" else [*listed(content)]
    if thought := raw.get("reasoning_content") or raw.get("reasoning") or raw.get("thinking"):
        parts.insert(0, {"type": REASONING, "content": thought})
    if words := raw.get("refusal") or mapping(raw.get("audio")).get("transcript"):
        parts.append(words)
    parts += map(_chat_tool_call, listed(jsontext.structured(first(raw, TOOL_CALL_KEYS))))
    # A message with nothing in it at all is one whose words were withheld.
    return {**raw, "parts": parts or ([] if content == "" else [{"type": TEXT}])}


def with_tool_parts(raw: Raw) -> Raw:
    """Some producers convert only a message's text to `parts`, and leave its calls and results as OpenAI has them."""
    parts = listed(raw["parts"])
    if raw.get("role") != TOOL:
        return {**raw, "parts": [*parts, *map(_chat_tool_call, listed(raw["tool_calls"]))]}
    if len(parts) == 1 and (part := mapping(parts[0])).get("type") == TEXT and "content" in part:
        return {**raw, "parts": [tool_result(raw.get("tool_call_id"), raw.get("name"), part["content"])]}
    return raw


def conventional_part(raw: Raw) -> Raw:
    """A part of a kind that no API here defines comes back as it is."""
    if raw.keys() == {"message_content"}:
        raw = mapping(raw["message_content"])
    if type(raw.get("transcript")) is str and "audio" in _type(raw):
        return {"type": TEXT, "content": raw["transcript"]}
    if kind := _type(raw):
        return _BY_TYPE[kind](raw) if kind in _BY_TYPE else raw
    for key, respell in _BY_ONLY_KEY.items():
        if type(raw.get(key)) is dict:
            return respell(raw[key])
    if raw.get("text") is not None:
        return {"type": REASONING if raw.get("thought") else TEXT, "content": raw["text"]}
    return raw


def is_responses_item(raw: Raw) -> bool:
    kind = raw.get("type")
    return type(kind) is str and (kind in _RESPONSES_ITEMS or kind.endswith(("_call", "_call_output")))


def is_block(raw: Raw) -> bool:
    """Whether this is a part of a message's content, in any API here."""
    if kind := _type(raw):
        return kind in _BY_TYPE
    return raw.keys() == {"text"} or any(type(raw.get(key)) is dict for key in _BY_ONLY_KEY)


def is_tool_call(raw: Raw) -> bool:
    """A `name` with `arguments` is not enough, since a model's structured output may have those."""
    is_named = "type" not in raw and not raw.keys().isdisjoint(("toolName", "tool.name"))
    return is_named or "name" in mapping(raw.get("function"))


def tool_call(call_id: Any, name: Any, arguments: Any) -> Raw:
    return {"type": TOOL_CALL, "id": call_id, "name": name, "arguments": arguments}


def tool_result(call_id: Any, name: Any, response: Any) -> Raw:
    return {"type": TOOL_RESULT, "id": call_id, "name": name, "response": response}


def plain_result(result: Any) -> Any:
    """A tool's result without the list of content blocks that an API wants round it."""
    if type(result) is list and result and all(map(_is_text_block, result)):
        return "\n".join(block["text"] for block in result)
    if type(result) is list and len(result) == 1 and mapping(result[0]).keys() == {"json"}:
        return result[0]["json"]
    return result


def media(source: Any, mime_type: Any = None, modality: str | None = None) -> Raw:
    """`source` is a URL, a data URL or base64."""
    source = text(mapping(source).get("bytesValue", source)) or ""
    if source.startswith("data:"):
        header, _, source = source.removeprefix("data:").partition(",")
        mime_type = header.partition(";")[0]
    described = {"modality": modality or (text(mime_type) or "").partition("/")[0] or None, "mime_type": mime_type}
    if "://" in source[:16]:
        return {"type": "uri", **described, "uri": source}
    return {"type": "blob", **described, "content": source or None}


def _type(part: Raw) -> str:
    return (text(first(part, ("type", "$type", "part_kind"))) or "").lower()


def _is_text_block(block: Any) -> bool:
    return (
        type(mapping(block).get("text")) is str
        and block.keys() <= {"type", "text", "id", "annotations", "cache_control"}
        and (len(block) == 1 or block.get("type") in (TEXT, "input_text"))
    )


def _holds_results(content: Any) -> bool:
    return type(content) is list and any(
        "toolResult" in part or _type(part) in (TOOL_RESULT, "tool_result", "tool-result", "functionresult")
        for part in map(mapping, content)
    )


def _chat_tool_call(raw: Any) -> Raw:
    call = mapping(mapping(raw).get("tool_call", raw))
    function = mapping(call.get("function")) or call
    return tool_call(
        first(call, _CALL_ID_KEYS),
        first(function, ("name", "toolName", "tool_name", "tool.name")),
        first(function, ("arguments", "args", "input", "tool.args")),
    )


def _framework_result(raw: Raw) -> Raw:
    result = first(raw, ("output", "result", "content"))
    if mapping(result).keys() >= {"type", "value"}:
        result = result["value"]
    return tool_result(first(raw, _CALL_ID_KEYS), first(raw, ("toolName", "tool_name")), plain_result(result))


def _responses_part(kind: str, raw: Raw) -> Raw:
    if kind == "reasoning":
        summary = [text(mapping(block).get("text")) for block in listed(raw.get("summary") or raw.get("content"))]
        return {"type": REASONING, "content": "\n\n".join(filter(None, summary)) or None}
    if kind.endswith("_output"):
        return tool_result(raw.get("call_id"), None, plain_result(raw.get("output")))
    if "call_id" in raw:
        arguments = raw.get("arguments", raw.get("input", raw.get("action")))
        return tool_call(raw["call_id"], raw.get("name", kind), arguments)
    return {"type": "server_tool_call", "id": raw.get("id"), "name": kind, "server_tool_call": raw}


def _image_url(raw: Raw) -> Raw:
    url = raw.get("image_url")
    return media(mapping(url).get("url", url), modality="image")


def _anthropic_media(raw: Raw) -> Raw:
    if not (source := mapping(raw.get("source"))):
        return raw
    return media(source.get("data") or source.get("url"), source.get("media_type"), raw["type"])


def _gemini_call(call: Raw) -> Raw:
    return tool_call(call.get("id"), call.get("name"), call.get("args"))


def _gemini_result(result: Raw) -> Raw:
    return tool_result(result.get("id"), result.get("name"), result.get("response"))


_BY_TYPE: dict[str, Callable[[Raw], Raw]] = {
    **dict.fromkeys(
        (TEXT, "input_text", "output_text"), lambda raw: {"type": TEXT, "content": first(raw, ("text", "content"))}
    ),
    **dict.fromkeys(("tool-call", "functioncall"), _chat_tool_call),
    **dict.fromkeys(("tool-result", "tool-return", "functionresult"), _framework_result),
    **dict.fromkeys(("image_url", "input_image"), _image_url),
    **dict.fromkeys(("image", "document"), _anthropic_media),
    "input_audio": lambda raw: media(mapping(raw.get("input_audio")).get("data"), modality="audio"),
    "refusal": lambda raw: {"type": TEXT, "content": raw.get("refusal", raw.get("content"))},
    "thinking": lambda raw: {"type": REASONING, "content": plain_result(first(raw, ("thinking", "content")))},
    "tool_use": lambda raw: tool_call(raw.get("id"), raw.get("name"), raw.get("input")),
    "tool_result": lambda raw: tool_result(raw.get("tool_use_id"), None, plain_result(raw.get("content"))),
}
PART_TYPES = tuple(_BY_TYPE)
# Gemini and Bedrock give a part no type: the key that holds a value says what it is.
_BY_ONLY_KEY: dict[str, Callable[[Raw], Raw]] = {
    **dict.fromkeys(("function_call", "functionCall"), _gemini_call),
    **dict.fromkeys(("function_response", "functionResponse"), _gemini_result),
    "inline_data": lambda blob: media(blob.get("data"), blob.get("mime_type")),
    "inlineData": lambda blob: media(blob.get("data"), blob.get("mimeType")),
    "fileData": lambda file: media(file.get("fileUri"), file.get("mimeType")),
    "file_data": lambda file: media(file.get("file_uri"), file.get("mime_type")),
    "toolUse": lambda use: tool_call(use.get("toolUseId"), use.get("name"), use.get("input")),
    "toolResult": lambda result: tool_result(result.get("toolUseId"), None, plain_result(result.get("content"))),
    "reasoningContent": lambda block: {"type": REASONING, "content": mapping(block.get("reasoningText")).get("text")},
    "image": lambda image: media(mapping(image.get("source")).get("bytes"), modality="image"),
}
