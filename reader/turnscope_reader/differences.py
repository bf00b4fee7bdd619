"""How one text differs from another, word by word."""

import re
from difflib import SequenceMatcher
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
    before, after = _WORD.findall(printable(old)), _WORD.findall(printable(new))
    return [
        Piece(operation == "equal", "".join(before[old_start:old_end]), "".join(after[start:end]))
        for operation, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes()
    ]


def are_alike(found: list[Piece]) -> bool:
    """Whether two texts have enough in common for marks on the rest to help."""
    shared = sum(len(piece.after) for piece in found if piece.is_same)
    return shared * 4 > sum(len(piece.before) + len(piece.after) for piece in found)
