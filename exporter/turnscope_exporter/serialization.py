"""Writes messages as the OpenTelemetry GenAI conventions do: JSON, inside a string attribute."""

import base64
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from turnscope_exporter.messages import MediaAttachment, Message, MessagePart

Part = dict[str, Any]

_encode = msgspec.json.Encoder(enc_hook=str).encode


def inputs(messages: Sequence[Message], media: Sequence[MediaAttachment] = ()) -> str:
    """Media joins the last user message."""
    if not (messages or media):
        return ""
    serialized = list(map(_message, messages))
    if media:
        _last_parts(serialized, "user").extend(map(_attachment, media))
    return _json(serialized)


def outputs(messages: Sequence[Message], reasoning: str = "") -> str:
    """Reasoning opens the last assistant message, unless the messages have their own."""
    if not (messages or reasoning):
        return ""
    serialized = list(map(_message, messages))
    if reasoning and not any(part["type"] == "reasoning" for message in serialized for part in message["parts"]):
        _last_parts(serialized, "assistant").insert(0, {"type": "reasoning", "content": reasoning})
    return _json(serialized)


def instructions(texts: Sequence[str]) -> str:
    if not texts:
        return ""
    return _json([{"type": "text", "content": text} for text in ([texts] if isinstance(texts, str) else texts)])


def encodable(text: str) -> str:
    """Half a surrogate pair, as a stream cut mid-emoji leaves, would lose the attribute or its whole batch."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _json(items: list[Any]) -> str:
    try:
        return _encode(items).decode()
    except UnicodeEncodeError:
        # This encoder is slower, but can escape half a surrogate pair.
        return json.dumps(items, default=str)


def _message(message: Message | dict[str, Any]) -> dict[str, Any]:
    """Runs for the whole history at every call, and a model's `__dict__` is much quicker than its attributes."""
    fields = (Message.model_validate(message) if isinstance(message, dict) else message).__dict__
    role, content = fields["role"], fields["content"]
    if fields["parts"]:
        parts = list(map(_part, fields["parts"]))
    elif role == "tool":
        parts = [{"type": "tool_call_response", "response": content} | _without_blanks(id=fields["tool_call_id"])]
    else:
        parts = [{"type": "text", "content": content}] if content else []
    return {"role": role, "parts": parts}


def _part(part: MessagePart) -> Part:
    fields = part.__dict__
    return fields if all(fields.values()) else _without_blanks(**fields)


def _without_blanks(**fields: str) -> Part:
    return {name: value for name, value in fields.items() if value}


def _last_parts(messages: list[dict[str, Any]], role: str) -> list[Part]:
    found = next((message for message in reversed(messages) if message["role"] == role), None)
    if found is None:
        messages.append(found := {"role": role, "parts": []})
    parts: list[Part] = found["parts"]
    return parts


def _attachment(media: MediaAttachment) -> Part:
    mime_type = media.mime_type
    if media.ref.startswith("data:"):
        header, _, content = media.ref.removeprefix("data:").partition(",")
        mime_type = mime_type or header.partition(";")[0]
        if not header.endswith(";base64"):
            content = base64.b64encode(unquote_to_bytes(content)).decode()
        source = {"type": "blob", "content": content}
    elif ":" in media.ref or "/" in media.ref:
        source = {"type": "uri", "uri": media.ref}
    else:
        source = {"type": "file", "file_id": media.ref}
    family = mime_type.partition("/")[0]
    modality = media.modality or (family if family in ("image", "audio", "video") else "unknown")
    return _without_blanks(**source, mime_type=mime_type, modality=modality)
