"""Spells a history's messages as Pydantic AI's own telemetry does, so that they read like a recorded run's."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.importing.formats.pydantic_ai.history import PROMPT, Message, Part
from turnscope_schemas.pydantic_ai import FEEDBACK_ENDING, FEEDBACK_OPENING

Json = dict[str, Any]

_FEEDBACK_NOTICE = "(this is automated feedback, not a message from the user):"
_STANDARD_BASE64 = str.maketrans("-_", "+/")


def as_telemetry(message: Message) -> list[Json]:
    """A request becomes several messages if it has a system prompt."""
    if message.kind == "response":
        return [{"role": "assistant", "parts": [each for part in message.parts for each in _spelled(part)]}]
    runs = groupby(message.parts, lambda part: "system" if part.part_kind == "system-prompt" else "user")
    spelled = [(role, [each for part in parts for each in _spelled(part)]) for role, parts in runs]
    return [{"role": role, "parts": parts} for role, parts in spelled if parts]


def result_of(part: Part) -> Any:
    if part.part_kind != "retry-prompt":
        return _with_media(part.content)
    return f"{part.content}\n\n{FEEDBACK_ENDING}" if type(part.content) is str else part.content


def _spelled(part: Part) -> Iterator[Json]:
    kind = part.part_kind.removeprefix("builtin-")
    tool: Json = {"id": part.tool_call_id, "name": part.tool_name}
    if kind != part.part_kind:
        tool["builtin"] = True
    if kind == "tool-call":
        yield {"type": "tool_call", **tool, "arguments": part.args}
    elif kind == "tool-return" or part.is_result:
        yield {"type": "tool_call_response", **tool, "result": result_of(part)}
    elif kind in ("retry-prompt", "retry-feedback"):
        yield _text(_feedback(part))
    elif kind == "thinking":
        yield {"type": "thinking", "content": jsontext.as_text(part.content or "")}
    elif kind in (PROMPT, "file", "capability"):
        for item in part.content if type(part.content) is list else [part.content]:
            text = item.get("content") if type(item) is dict else item
            if spelled := _media(item) or (text is not None and _text(text)):
                yield spelled
    elif (text := part.transcript or part.content) is not None:
        yield _text(text)


def _text(content: Any) -> Json:
    return {"type": "text", "content": jsontext.as_text(content)}


def _feedback(part: Part) -> str:
    text = jsontext.as_text(part.content)
    if part.retry and part.retry.cause == "no_output":
        return f"<system>{text}</system>"
    tag = "pyai:retry_feedback" if type(part.content) is str else "pyai:validation_errors"
    return f"{FEEDBACK_OPENING} {_FEEDBACK_NOTICE}\n<{tag}>\n{text}\n</{tag}>"


def _media(item: Any) -> Json | None:
    match item:
        case {"kind": "binary", "data": str(data), "media_type": str(media_type)}:
            form, modality, source = "blob", media_type.partition("/")[0], {"content": data.translate(_STANDARD_BASE64)}
        case {"kind": "image-url" | "audio-url" | "video-url" | "document-url" as kind, "url": str(url)}:
            form, modality, source = "uri", kind.removesuffix("-url"), {"uri": url}
        case {"kind": "uploaded-file", "file_id": str(file_id)}:
            form, modality, source = "file", "", {"file_id": file_id}
        case _:
            return None
    named = {"modality": modality} if modality in ("image", "audio", "video") else {}
    return {"type": form, "mime_type": item.get("media_type"), **named, **source}


def _with_media(value: Any) -> Any:
    if type(value) is list:
        return list(map(_with_media, value))
    if type(value) is dict:
        return _media(value) or {key: _with_media(item) for key, item in value.items()}
    return value
