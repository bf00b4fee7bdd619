"""Telemetry is untrusted: it passes through here on its way to a terminal."""

_C0_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"}
# Direction overrides and separators would rearrange or break the line around them.
_LAYOUT_CONTROLS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0x2028, 0x2029)
_STAND_INS = {
    **_C0_PICTURES,
    0x7F: 0x2421,
    **dict.fromkeys((*range(0x80, 0xA0), *range(0xD800, 0xE000), *_LAYOUT_CONTROLS), 0xFFFD),
}


def printable(text: str) -> str:
    """Replace every control character except newline and tab with a visible stand-in."""
    return text.replace("\r\n", "\n").translate(_STAND_INS)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
