"""Telemetry is untrusted: it passes through here on its way to a terminal."""

import json
import re

_C0_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"}
# Direction overrides and separators would rearrange or break the line around them.
_LAYOUT_CONTROLS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0x2028, 0x2029)
_STAND_INS = {
    **_C0_PICTURES,
    0x7F: 0x2421,
    **dict.fromkeys((*range(0x80, 0xA0), *range(0xD800, 0xE000), *_LAYOUT_CONTROLS), 0xFFFD),
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON allows these unescaped, but a terminal acts on them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    """Replace every control character except newline and tab with a visible stand-in."""
    # Searching is much quicker than translating, and most text has none.
    return text.replace("\r\n", "\n").translate(_STAND_INS) if _CONTROL.search(text) else text


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def safe_json(value: object, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
