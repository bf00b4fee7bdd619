"""What everything is drawn on, and the unit that is drawn only when it comes into view."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text

from turnscope_schemas.text import one_line, printable

Line = list[Segment]
Draw = Callable[["Canvas"], list[Line]]

_NARROWEST = 8
_LONGEST_LABEL = 600


class Canvas(NamedTuple):
    console: Console
    width: int

    def lines(self, renderable: RenderableType) -> list[Line]:
        return self.console.render_lines(renderable, self.console.options.update_width(self.width), pad=False)

    def line(self, left: Text, right: Text | None = None, filler: str = " ") -> Line:
        """One line: `left` is shortened so that `right` fits at the far edge."""
        left, right = left.copy(), Text.assemble(" ", right) if right else Text()
        room = max(1, self.width - right.cell_len)
        left.truncate(room, overflow="ellipsis")
        gap = room - left.cell_len
        return self.segments(Text.assemble(left, (" "[:gap] + filler * (gap - 1), "faint"), right))

    def segments(self, text: Text) -> Line:
        # Rich leaves out a text's own style unless it has spans too.
        return list(Text.assemble(text).render(self.console))

    def indented(self, margin: Text | str, draw: Draw) -> list[Line]:
        prefix = self.segments(Text.assemble(margin))
        inner = self._replace(width=max(_NARROWEST, self.width - Segment.get_line_length(prefix)))
        return [[*prefix, *line] for line in draw(inner)]

    def highlighted(self, line: Line, pattern: re.Pattern[str] | None) -> Line:
        """The line with its hits marked. Markdown can spell a control character, so it is made printable once more."""
        line = [Segment(printable(segment.text), segment.style) for segment in line]
        if pattern is None or not pattern.search("".join(segment.text for segment in line)):
            return line
        text = Text.assemble(*[(segment.text, segment.style or "") for segment in line])
        text.highlight_regex(pattern, "hit")
        return self.segments(text)


@dataclass(frozen=True, eq=False)
class Block:
    draw: Draw
    height: int = 1
    """A guess, which stands until it is drawn."""
    text: str = ""
    """What a search should find in it."""

    def indented(self, margin: Text | str) -> "Block":
        return Block(lambda canvas: canvas.indented(margin, self.draw), self.height, self.text)


BLANK = Block(lambda _: [[]])


def label(text: str | None, style: str = "") -> Text:
    """Untrusted text, of any size, for a place that has one line."""
    return Text(one_line((text or "")[:_LONGEST_LABEL]), style)


def row(left: Text, right: Text | None = None, filler: str = " ") -> Block:
    return Block(lambda canvas: [canvas.line(left, right, filler)])


def wrapped(renderable: RenderableType) -> Block:
    return Block(lambda canvas: canvas.lines(renderable))


def heading(title: str, note: str = "") -> list[Block]:
    return [BLANK, row(Text.assemble(label(title, "heading"), "  " if note else "", label(note, "muted")))]


def around_hit(text: str, pattern: re.Pattern[str] | None, lead: int = 20) -> str:
    """The text from a little before its first hit."""
    found = pattern.search(text) if pattern else None
    if not found or found.start() <= lead:
        return text[:_LONGEST_LABEL]
    start = found.start() - lead
    space = text.find(" ", start, found.start())
    return "…" + text[space + 1 if space >= 0 else start :][:_LONGEST_LABEL]
