"""An entry as it arrived, for the clipboard or a file."""

import base64
import binascii
import mimetypes
import re
from typing import NamedTuple

from turnscope_reader.transcript.entries import Entry, Fork, Media, ModelCall, ToolUse, TurnStart
from turnscope_reader.transcript.values import structure
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.parts import MediaPart

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class Original(NamedTuple):
    what: str
    text: str


def original(entry: Entry) -> Original:
    match entry:
        case ToolUse() if result := (entry.call.result if entry.call else None) or entry.result_text:
            return Original("result", result)
        case ToolUse() if not entry.error:
            return Original("arguments", entry.arguments_text)
        case TurnStart():
            return Original("turn id", entry.turn.turn_id)
        case Fork():
            return Original("conversation id", entry.other.conversation_id)
        case ModelCall() if not entry.error:
            return Original("call", entry.call.model_dump_json(indent=2))
        case Media():
            return Original("attachment", entry.part.content or entry.text)
    return Original("error", entry.error) if entry.error else Original("text", entry.text)


def as_file(entry: Entry) -> tuple[str, bytes]:
    """A name to suggest, and the content. Nothing is ever fetched for it."""
    if not isinstance(entry, Media):
        what, text = original(entry)
        return f"{what}.{'txt' if structure(text) is None else 'json'}", text.encode(errors="replace")
    mime_type, content = attachment(entry.part)
    return f"{entry.part.modality or 'attachment'}{mimetypes.guess_extension(mime_type) or '.bin'}", content


def attachment(part: MediaPart) -> tuple[str, bytes]:
    """Its type and its content. A picture's own first bytes say its type, whatever the sender claimed."""
    encoded, mime_type = part.content or part.uri or "", part.mime_type
    if encoded.startswith("data:"):
        header, _, encoded = encoded.partition(",")
        mime_type = mime_type or header.removeprefix("data:")
    elif not part.content:
        raise InvalidInputError("the telemetry does not hold this attachment's content; y copies its address, if any")
    try:
        content = base64.urlsafe_b64decode(encoded + "==")
    except (binascii.Error, ValueError):
        raise InvalidInputError("this attachment is not valid base64; the sender may have cut it short") from None
    known = (name for name, signature in _SIGNATURES.items() if re.match(signature, content, re.DOTALL))
    return next(known, (mime_type or "").partition(";")[0].strip().lower()), content
