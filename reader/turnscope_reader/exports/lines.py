"""A transcript as lines of text, with the names of the viewer's styles on them."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.exports.outline import Passage, outline, title
from turnscope_reader.terminal.glyphs import DIFF_STYLES
from turnscope_reader.transcript.entries import Said
from turnscope_reader.transcript.lineage import Window, load_lineages
from turnscope_reader.transcript.load import load_places
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line, printable

_LONGEST_ASIDE = 1_000
_DEEPEST = 8
_TURNS_AT_ONCE = 900


def load_lines(reader: Reader, conversation_id: str, window: Window | None, *, is_whole: bool) -> Iterator[Text]:
    """Unless `is_whole`, long instructions, thoughts, arguments and results are shortened, and large ones not read."""
    [lineage] = load_lineages(reader, [conversation_id])
    places = lineage.places(window)
    yield from _lines(title(lineage.conversation), is_whole)
    for start in range(0, len(places), _TURNS_AT_ONCE):
        load = partial(load_places, reader, lineage, places[start : start + _TURNS_AT_ONCE], stands_alone=start == 0)
        transcript = load(whole_spans=None if is_whole else ())
        speech = {span for entry in transcript.entries if isinstance(entry, Said) for span in entry.preview_spans}
        if speech and not is_whole:
            transcript = load(whole_spans=speech)
        for passage in outline(transcript):
            margin = Text.assemble(("  │ " * min(passage.depth, _DEEPEST), "faint"))
            yield from (margin + line if margin else line for line in _lines(passage, is_whole))


def _lines(passage: Passage, is_whole: bool) -> Iterator[Text]:
    label, remark = (one_line(passage.label), passage.style), (passage.remark, "muted")
    if passage.kind == "title":
        yield from (Text.assemble(label), Text.assemble(remark))
        return
    if passage.kind == "turn":
        yield from (Text(), Text.assemble(("── ", "faint"), label, (" ── ", "faint"), remark))
        return
    yield Text.assemble(label, "  " if passage.remark else "", remark)
    style = {"aside": "thought", "folded": "thought", "data": "muted"}.get(passage.kind, "")
    marks = DIFF_STYLES if passage.language == "diff" else {}
    for body in passage.bodies if is_whole or passage.kind != "folded" else ():
        if style and not is_whole and len(body) > _LONGEST_ASIDE:
            rest = f"{len(body) - _LONGEST_ASIDE:,} more characters"
            if passage.omitted_bytes:
                rest = f"{formatting.size(passage.omitted_bytes + len(body))} in all"
            body = f"{body[:_LONGEST_ASIDE]}… ({rest})"
        for line in printable(body).splitlines():
            yield Text.assemble((f"  {line}".rstrip(), marks.get(line[:1], style)))
