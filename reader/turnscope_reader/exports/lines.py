"""A transcript as lines of text, with the names of the viewer's styles on them."""

from collections.abc import Iterator

from rich.text import Text

from turnscope_reader.exports.outline import Passage, outline
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.text import one_line, printable

_LONGEST_ASIDE = 1_000
_DEEPEST = 8


def as_lines(transcript: Transcript, *, is_whole: bool) -> Iterator[Text]:
    """Unless `is_whole`, long instructions, thoughts, arguments and results are shortened."""
    for passage in outline(transcript):
        margin = Text.assemble(("  │ " * min(passage.depth, _DEEPEST), "faint"))
        for line in _lines(passage, is_whole):
            yield margin + line if margin else line


def _lines(passage: Passage, is_whole: bool) -> Iterator[Text]:
    label, remark = (one_line(passage.label), passage.style), (passage.remark, "muted")
    if passage.kind == "title":
        yield from (Text.assemble(label), Text.assemble(remark))
        return
    if passage.kind == "turn":
        yield from (Text(), Text.assemble(("── ", "faint"), label, (" ── ", "faint"), remark))
        return
    yield Text.assemble(label, "  " if passage.remark else "", remark)
    style = {"aside": "thought", "data": "muted"}.get(passage.kind, "")
    for body in passage.bodies:
        if style and not is_whole and len(body) > _LONGEST_ASIDE:
            body = f"{body[:_LONGEST_ASIDE]}… ({len(body) - _LONGEST_ASIDE:,} more characters)"
        for line in printable(body).splitlines():
            yield Text.assemble((f"  {line}".rstrip(), style))
