"""Keeps a page small enough to attach. Large pieces stand in it as placeholders until its size is known."""

import re
from typing import NamedTuple

from markupsafe import Markup

from turnscope_reader import formatting
from turnscope_reader.formatting import plural

LIMIT_BYTES = 25_000_000

# `printable` replaces NUL, so telemetry cannot spell a placeholder.
_PLACEHOLDER = re.compile(rb"\0(\d+)\0")
NOTICE = "\0notice\0"
_ROOM_FOR_NOTICE = 1_000


class _Piece(NamedTuple):
    html: bytes
    substitute: bytes
    is_media: bool

    @property
    def saving(self) -> int:
        return len(self.html) - len(self.substitute)


class SizeLimit:
    def __init__(self) -> None:
        self._pieces: list[_Piece] = []

    def optional(self, html: Markup, what: str, *, is_media: bool) -> Markup:
        """A placeholder for a piece that may be left out."""
        substitute = Markup('<span class="absent">{} left out, to keep this page small.</span>').format(what)
        self._pieces.append(_Piece(html.encode(), substitute.encode(), is_media))
        return Markup(f"\0{len(self._pieces) - 1}\0")

    def fill(self, page: str) -> tuple[bytes, str | None]:
        """The finished page, and what it says of its size. Text is cut only if dropping all media would not do."""
        frame, pieces = page.encode(), self._pieces
        room = LIMIT_BYTES - _ROOM_FOR_NOTICE - len(frame) - sum(len(piece.substitute) for piece in pieces)
        kept = set()
        for number, piece in sorted(enumerate(pieces), key=lambda pair: (pair[1].is_media, pair[1].saving)):
            if piece.saving <= max(room, 0):
                kept.add(number)
                room -= piece.saving
        notice = _notice([piece for number, piece in enumerate(pieces) if number not in kept], fits=room >= 0)
        banner = Markup('<p class="notice tone-warning" role="note">{}</p>').format(notice) if notice else ""
        chosen = [piece.html if number in kept else piece.substitute for number, piece in enumerate(pieces)]
        frame = frame.replace(NOTICE.encode(), banner.encode())
        return _PLACEHOLDER.sub(lambda found: chosen[int(found[1])], frame), notice


def _notice(dropped: list[_Piece], fits: bool) -> str | None:
    limit = f"{LIMIT_BYTES / 1e6:g} MB"
    media = sum(piece.is_media for piece in dropped)
    counts = ((media, "", "large attachment"), (len(dropped) - media, "the end of ", "long text"))
    what = " and ".join(f"{start}{plural(count, noun)}" for count, start, noun in counts if count)
    size = formatting.size(sum(piece.saving for piece in dropped))
    if not fits:
        left_out = f", even with {what} left out" if dropped else ""
        return f"This page is larger than {limit}{left_out}. Fewer turns would make it smaller."
    return f"To stay under {limit}, this page has left out {what} ({size})." if dropped else None
