"""An entry as it arrived, for the clipboard or a file."""

import base64
import binascii
import mimetypes
from typing import NamedTuple

from turnscope_reader.transcript.entries import Entry, Fork, Media, ModelCall, ToolUse, TurnStart
from turnscope_reader.transcript.values import structure
from turnscope_schemas.errors import InvalidInputError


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
    encoded, mime_type = entry.part.content or entry.part.uri or "", entry.part.mime_type
    if encoded.startswith("data:"):
        header, _, encoded = encoded.partition(",")
        mime_type = mime_type or header.removeprefix("data:").partition(";")[0]
    elif not entry.part.content:
        raise InvalidInputError("the telemetry does not hold this attachment's content; y copies its address, if any")
    try:
        content = base64.urlsafe_b64decode(encoded + "==")
    except (binascii.Error, ValueError):
        raise InvalidInputError("this attachment is not valid base64; the sender may have cut it short") from None
    return f"{entry.part.modality or 'attachment'}{mimetypes.guess_extension(mime_type or '') or '.bin'}", content
