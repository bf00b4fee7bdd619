"""Pictures and PDFs in a tool's result. Every API wraps them differently, so they are known by their first bytes."""

import re
from zlib import crc32

from pydantic import JsonValue

from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas.parts import MediaPart

_OPENINGS = {
    "image/png": "iVBORw0KGgo",
    "image/jpeg": "[/_]9j[/_]",
    "image/gif": "R0lGOD",
    "image/webp": "UklGR.{7}RUJQ",
    "application/pdf": "JVBERi0",
}
# A whole string in JSON, or the whole result. A preview may end within it.
_BASE64 = re.compile(
    rf'(?<![^"])(?:data:[\w/]+;base64,)?((?:{"|".join(_OPENINGS.values())})[\w+/-]{{50,}}+=*)(?="|\Z)', re.ASCII
)


def split_media(result: JsonValue, omitted_bytes: int = 0) -> tuple[JsonValue, list[MediaPart]]:
    """The result with a short name in place of each file's base64, and the files."""
    text, parts = as_text(result), []
    if not (text.startswith(("[", "{")) or _BASE64.fullmatch(text)):
        return result, []

    def named(found: re.Match[str]) -> str:
        mime_type = next(name for name, opening in _OPENINGS.items() if re.match(opening, found[1]))
        is_cut = omitted_bytes and found.end() == len(text)
        held = {"omitted_bytes": len(found[1]) + omitted_bytes} if is_cut else {"content": found[1]}
        modality = "image" if mime_type.startswith("image/") else "document"
        parts.append(MediaPart.model_validate({"type": "blob", "modality": modality, "mime_type": mime_type, **held}))
        # The checksum keeps results with different pictures from comparing as equal.
        return f"<{mime_type} {crc32(found[1].encode()):08x}>"

    shorter = _BASE64.sub(named, text)
    if not parts:
        return result, []
    return shorter if isinstance(result, str) else structure(shorter), parts
