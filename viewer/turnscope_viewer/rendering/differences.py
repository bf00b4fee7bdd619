"""How one text differs from another. Marks are struck through or underlined, so they need no colour."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from rich.text import Text

from turnscope_reader.terminal.canvas import Block, wrapped
from turnscope_schemas.text import printable
from turnscope_viewer.rendering import content

# Comparing is quadratic at worst; at this length it takes some tens of milliseconds.
LONGEST_COMPARED = 8_000
_WORD = re.compile(r"[A-Za-z0-9_À-ɏ]+|\s+|.", re.DOTALL)


def between(old: str, new: str) -> list[Block]:
    """Both texts in one."""
    if max(len(old), len(new)) > LONGEST_COMPARED:
        return _by_line(old, new)
    text = Text()
    for is_same, before, after in _pieces(old, new):
        text += Text(after) if is_same else Text.assemble((before, "removed"), (after, "inserted"))
    return [wrapped(text)]


def apart(old: str, new: str) -> tuple[Text, Text]:
    """Each text, with what the other lacks marked. Texts that have little in common are left unmarked."""
    pieces = list(_pieces(old, new))
    is_alike = sum(len(after) for is_same, _, after in pieces if is_same) * 4 > len(old) + len(new)
    left, right = Text(), Text()
    for is_same, before, after in pieces:
        style = "different" if is_alike and not is_same else ""
        left.append(before, style)
        right.append(after, style)
    return left, right


def _pieces(old: str, new: str) -> Iterator[tuple[bool, str, str]]:
    before, after = _WORD.findall(printable(old)), _WORD.findall(printable(new))
    for operation, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        yield operation == "equal", "".join(before[old_start:old_end]), "".join(after[start:end])


def _by_line(old: str, new: str) -> list[Block]:
    before, after = old.split("\n"), new.split("\n")
    blocks: list[Block] = []
    for operation, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if operation != "equal":
            blocks += content.plain("\n".join(before[old_start:old_end]), "removed")
        blocks += content.plain("\n".join(after[start:end]), "" if operation == "equal" else "inserted")
    return blocks
