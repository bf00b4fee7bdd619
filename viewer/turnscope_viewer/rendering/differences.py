"""How one text differs from another. Marks are struck through or underlined, so they need no colour."""

from difflib import SequenceMatcher

from rich.text import Text

from turnscope_reader.differences import LONGEST_COMPARED, are_alike, pieces
from turnscope_reader.terminal.canvas import Block, wrapped
from turnscope_viewer.rendering import content


def between(old: str, new: str) -> list[Block]:
    """Both texts in one."""
    if max(len(old), len(new)) > LONGEST_COMPARED:
        return _by_line(old, new)
    text = Text()
    for is_same, before, after in pieces(old, new):
        text += Text(after) if is_same else Text.assemble((before, "removed"), (after, "inserted"))
    return [wrapped(text)]


def apart(old: str, new: str) -> tuple[Text, Text]:
    """Each text, with what the other lacks marked. Texts that have little in common are left unmarked."""
    found = pieces(old, new)
    is_alike = are_alike(found)
    left, right = Text(), Text()
    for is_same, before, after in found:
        style = "different" if is_alike and not is_same else ""
        left.append(before, style)
        right.append(after, style)
    return left, right


def _by_line(old: str, new: str) -> list[Block]:
    before, after = old.split("\n"), new.split("\n")
    blocks: list[Block] = []
    for operation, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if operation != "equal":
            blocks += content.plain("\n".join(before[old_start:old_end]), "removed")
        blocks += content.plain("\n".join(after[start:end]), "" if operation == "equal" else "inserted")
    return blocks
