"""A transcript as lines of text, with the names of the viewer's styles on them."""

from collections.abc import Iterator

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.exports.outline import Passage, outline
from turnscope_reader.transcript.entries import Said
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.load import Transcript, load_transcript
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line, printable

_LONGEST_ASIDE = 1_000
_DEEPEST = 8


def load_lines(reader: Reader, conversation_id: str, window: Window | None, *, is_whole: bool) -> Iterator[Text]:
    """Unless `is_whole`, long instructions, thoughts, arguments and results are shortened, and large ones not read."""
    transcript = load_transcript(reader, conversation_id, window, whole_spans=None if is_whole else ())
    if speech := {span for entry in transcript.entries if isinstance(entry, Said) for span in entry.preview_spans}:
        transcript = load_transcript(reader, conversation_id, window, whole_spans=speech)
    return _as_lines(transcript, is_whole)


def _as_lines(transcript: Transcript, is_whole: bool) -> Iterator[Text]:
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
            rest = f"{len(body) - _LONGEST_ASIDE:,} more characters"
            if passage.omitted_bytes:
                rest = f"{formatting.size(passage.omitted_bytes + len(body))} in all"
            body = f"{body[:_LONGEST_ASIDE]}… ({rest})"
        for line in printable(body).splitlines():
            yield Text.assemble((f"  {line}".rstrip(), style))
