"""How one text differs from another, word by word."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from turnscope_schemas.text import printable

# Comparing is quadratic at worst; at this length it takes some tens of milliseconds.
LONGEST_COMPARED = 8_000
_WORD = re.compile(r"[A-Za-z0-9_À-ɏ]+|\s+|.", re.DOTALL)


class Piece(NamedTuple):
    is_same: bool
    before: str
    after: str


def pieces(old: str, new: str) -> list[Piece]:
    """Lines that both start or end with are not compared, so a small change to a long text costs little."""
    before, after = printable(old).splitlines(keepends=True), printable(new).splitlines(keepends=True)
    first = _shared(before, after)
    last = _shared(before[first:][::-1], after[first:][::-1])
    head, tail = "".join(after[:first]), "".join(after[len(after) - last :])
    changed = ("".join(lines[first : len(lines) - last]) for lines in (before, after))
    return [
        piece for piece in (Piece(True, head, head), *_by_word(*changed), Piece(True, tail, tail)) if any(piece[1:])
    ]


def _shared(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def _by_word(old: str, new: str) -> list[Piece]:
    if max(len(old), len(new)) > LONGEST_COMPARED:
        return [Piece(False, old, new)]
    before, after = _WORD.findall(old), _WORD.findall(new)
    return [
        Piece(operation == "equal", "".join(before[old_start:old_end]), "".join(after[start:end]))
        for operation, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes()
    ]


def are_alike(found: list[Piece]) -> bool:
    """Whether two texts have enough in common for marks on the rest to help."""
    shared = sum(len(piece.after) for piece in found if piece.is_same)
    return shared * 4 > sum(len(piece.before) + len(piece.after) for piece in found)
