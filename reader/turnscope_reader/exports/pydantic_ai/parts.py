"""Writes parts as Pydantic AI serialises them."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import JsonValue, ValidationError

from turnscope_reader.exports.repair import NO_RESULT
from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas import pydantic_ai as own
from turnscope_schemas.parts import MediaPart, OtherPart, Part, ReasoningPart, TextPart, ToolCallPart, ToolResultPart

Json = dict[str, Any]


class ToolRun(NamedTuple):
    """What a tool's span adds to its result."""

    has_failed: bool = False
    retry: Json | None = None


def reply_parts(parts: Sequence[Part], notes: list[str]) -> Iterator[Json]:
    for part in parts:
        match part:
            case TextPart():
                yield {"content": part.content, "part_kind": "text"}
            case ReasoningPart():
                yield {"content": part.content or "", "part_kind": "thinking"}
            case ToolCallPart():
                yield _call(part.name, part.arguments, part.id) | {"part_kind": "tool-call"}
            case MediaPart() if (file := _media(part)) and file["kind"] == "binary":
                yield {"content": file, "part_kind": "file"}
            case OtherPart(type="server_tool_call" | "server_tool_call_response"):
                yield _built_in(part.model_dump())
            case _:
                notes.append(_left_out(part))


def prompt_parts(role: str, parts: Sequence[Part], follows_reply: bool, notes: list[str]) -> Iterator[Json]:
    """`follows_reply` is true in the middle of a turn, where the framework may speak in the user's place."""
    content: list[str | Json] = []
    for part in parts:
        if not isinstance(part, TextPart):
            if isinstance(part, MediaPart) and (media := _media(part)):
                content.append(media)
            else:
                notes.append(_left_out(part))
        elif feedback := _feedback(part.content or "", role, follows_reply):
            yield feedback
        elif role == "system":
            yield {"content": part.content, "part_kind": "system-prompt"}
        else:
            content.append(part.content or "")
    if content:
        is_text = len(content) == 1 and isinstance(content[0], str)
        yield {"content": content[0] if is_text else content, "part_kind": "user-prompt"}


def result_part(part: ToolResultPart, run: ToolRun, is_output: bool) -> Json:
    ids = {"tool_name": part.name, "tool_call_id": part.id}
    text = part.response if isinstance(part.response, str) else ""
    if old := own.OLD_FEEDBACK.fullmatch(text):
        return ids | _old_retry(old)
    result = ids | {"content": _with_files(part.response), "part_kind": "tool-return"}
    if text.startswith(own.SKIPPED):
        return result | {"outcome": "skipped"}
    if text == NO_RESULT:
        return result | {"outcome": "failed"}
    if part.outcome == "retry" or text.startswith(own.UNKNOWN_TOOL) or (is_output and text != own.OUTPUT_ACCEPTED):
        cause = "unknown_tool" if text.startswith(own.UNKNOWN_TOOL) else "model_retry" if text else "validation_error"
        return result | {"outcome": "retried", "retry": run.retry or {"cause": cause}}
    return result | {"outcome": "denied" if part.outcome == "denied" else "failed" if run.has_failed else "success"}


def _call(name: Any, arguments: Any, call_id: Any) -> Json:
    args = arguments if arguments is None or isinstance(arguments, dict) else as_text(arguments)
    return {"tool_name": as_text(name), "args": args, "tool_call_id": as_text(call_id)}


def _built_in(fields: Json) -> Json:
    call = _call(fields.get("name"), fields.get("arguments"), fields.get("id"))
    if fields["type"] == "server_tool_call":
        return call | {"part_kind": "builtin-tool-call"}
    del call["args"]
    return call | {"content": _with_files(fields.get("response")), "part_kind": "builtin-tool-return"}


def _feedback(text: str, role: str, follows_reply: bool) -> Json | None:
    if found := own.FEEDBACK.fullmatch(text):
        is_validation = found[1] == "validation_errors"
        content = (is_validation and _errors(found[2])) or found[2]
        retry = {"cause": "validation_error" if is_validation else "model_retry"}
        return {"content": content, "retry": retry, "part_kind": "retry-feedback"}
    unframed = text.removeprefix("<system>").removesuffix("</system>")
    if (follows_reply or role == "retry") and own.NO_OUTPUT.fullmatch(unframed):
        return {"content": unframed, "retry": {"cause": "no_output"}, "part_kind": "retry-feedback"}
    if role != "retry":
        return None
    old = own.OLD_FEEDBACK.fullmatch(text)
    return _old_retry(old) if old else {"content": text, "part_kind": "retry-prompt"}


def _old_retry(found: re.Match[str]) -> Json:
    content = found[2] if found[1] is None else _errors(found[1]) or found[1]
    return {"content": content, "part_kind": "retry-prompt"}


def _errors(text: str) -> list[Json] | None:
    """Pydantic's error details. It leaves a bulky `input` out of the text, but needs one to load them."""
    errors: list[Json] = []
    for error in found if isinstance(found := structure(text), list) else ():
        match error:
            case {"type": str(), "loc": list(), "msg": str()} if isinstance(error, dict):
                errors.append({"input": None, **error})
            case _:
                return None
    return errors


def _media(part: MediaPart) -> Json | None:
    mime_type, content = part.mime_type, part.content
    if part.uri and part.uri.startswith("data:") and ";base64," in part.uri:
        mime_type, _, content = part.uri.removeprefix("data:").partition(";base64,")
    if content:
        try:
            data = base64.urlsafe_b64encode(base64.urlsafe_b64decode(content + "==")).decode()
        except ValueError:
            return None
        return {"data": data, "media_type": mime_type or "application/octet-stream", "kind": "binary"}
    if not part.uri:
        return None
    modality = part.modality or (mime_type or "").partition("/")[0]
    kind = modality if modality in ("image", "audio", "video") else "document"
    return {"url": part.uri, "kind": f"{kind}-url", "media_type": mime_type}


def _with_files(result: JsonValue) -> JsonValue:
    """A tool may return files, at any depth."""
    if isinstance(result, list):
        return list(map(_with_files, result))
    if not isinstance(result, dict):
        return result
    spelled = own.standard_part(result)
    if spelled.get("type") in ("blob", "uri") and result.keys() <= {*MediaPart.model_fields, "media_type", "url"}:
        with suppress(ValidationError):
            return _media(MediaPart.model_validate(spelled)) or result
    return {key: _with_files(value) for key, value in result.items()}


def _left_out(part: Part) -> str:
    if isinstance(part, MediaPart):
        return f"Left out an attachment ({part.mime_type or part.type}), because its content was not recorded."
    return f"Left out a part of type {part.type}, which has no counterpart in Pydantic AI."
