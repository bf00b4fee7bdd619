"""Shows marks in the transcript."""

from collections.abc import Iterator, Sequence

from turnscope_reader.marks.mark import Mark
from turnscope_reader.marks.reading import load_marks, location_of
from turnscope_reader.transcript.entries import Annotation
from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn


def mark_annotations(reader: Reader, turns: Sequence[TurnRows]) -> Iterator[Annotation]:
    marks = load_marks(reader, {rows.turn.conversation_id for rows in turns})
    for turn in (rows.turn for rows in turns if marks):
        for title, mark in (("Marked", marks.at(location_of(turn))), ("Conversation marked", marks.given_at(turn))):
            if mark:
                yield _annotation(turn, title, mark)


def mark_glyph(label: str | None) -> tuple[str, str]:
    """A glyph and its style. Those of good and bad are the keys that set them."""
    return {"good": ("+", "success"), "bad": ("-", "error")}.get(label or "", ("✎", "warning"))


def _annotation(turn: Turn, title: str, mark: Mark) -> Annotation:
    glyph, style = mark_glyph(mark.label)
    return Annotation(
        turn=turn,
        title=f"{title} {mark.label or ''}".rstrip(),
        remark=" ".join(f"#{tag}" for tag in mark.tags),
        content="\n".join(filter(None, [mark.note, mark.expected and f"Expected: {mark.expected}"])) or None,
        glyph=glyph,
        style=style,
    )
