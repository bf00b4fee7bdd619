"""Plain texts that the templates need, such as the line that stands for something folded."""

from collections.abc import Iterable
from itertools import groupby

from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript.code import DiffLine, FileRead
from turnscope_reader.transcript.entries import ToolUse
from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas.parts import MediaPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import ContextMessage
from turnscope_schemas.text import one_line

_MOST_NUMBERED_LINES = 5_000


def preview(text: str | None, length: int = 160) -> str:
    line = one_line((text or "")[: 4 * length])
    return line if len(line) <= length else f"{line[:length]}…"


def signature(use: ToolUse) -> str:
    arguments = structure(use.arguments)
    if not isinstance(arguments, dict):
        return preview(use.arguments_text)
    return preview(", ".join(f"{name}: {as_text(value)[:200]}" for name, value in arguments.items()))


def message_text(message: ContextMessage) -> str:
    words = [message.text]
    for part in message.parts:
        if isinstance(part, ToolCallPart):
            words.append(f"{part.name}({as_text(part.arguments)})")
        elif isinstance(part, ToolResultPart) and not message.text:
            words.append(as_text(part.response))
        elif isinstance(part, MediaPart):
            words.append(glyphs.media(part))
    return preview(" ".join(filter(None, words)), 600)


def kind_of(thing: object) -> str:
    return type(thing).__name__


def line_numbers(file: FileRead) -> str:
    count = min(file.content.count("\n") + 1, _MOST_NUMBERED_LINES)
    return "\n".join(map(str, range(file.first_line, file.first_line + count)))


def runs(lines: Iterable[DiffLine]) -> list[tuple[str, str]]:
    """Neighbouring lines with the same mark, as one text."""
    return [(mark, "\n".join(map(str, run))) for mark, run in groupby(lines, key=lambda line: line.mark)]
