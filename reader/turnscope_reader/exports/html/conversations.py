"""The page of one conversation, or of several behind an index."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from turnscope_reader.exports import Export
from turnscope_reader.exports.html.page import render
from turnscope_reader.exports.html.turns import Section, sections
from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript.entries import FindingNote
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.records import Conversation, Turn


class Totals(NamedTuple):
    """Each is the sum of the turns' column of its name, or None if no turn has a value."""

    input_tokens: float | None
    output_tokens: float | None
    cache_read_tokens: float | None
    cost_usd: float | None
    unpriced_call_count: float | None
    duration_ms: float | None
    llm_call_count: float | None
    tool_call_count: float | None
    error_count: float | None

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Totals":
        return cls(*(_sum(getattr(turn, name) for turn in turns) for name in cls._fields))

    @property
    def tokens(self) -> float | None:
        return _sum([self.input_tokens, self.output_tokens])


class Article(NamedTuple):
    anchor: str
    conversation: Conversation
    sections: list[Section]
    turns: list[Turn]
    """Those that it counts: a fork's inherited turns are counted in its parent."""

    @property
    def totals(self) -> Totals:
        return Totals.of(self.turns)

    @property
    def finding_count(self) -> int:
        own = [each for each in self.sections if not each.start.is_inherited]
        return sum(isinstance(entry, FindingNote) for each in own for entry in each.entries)

    @property
    def status(self) -> Text:
        has_failed_check = any(each.start.has_failed_check and not each.start.is_inherited for each in self.sections)
        return glyphs.status(self.conversation.last_status, self.conversation.error_count, has_failed_check)


def conversations_page(transcripts: Sequence[Transcript]) -> Export:
    articles = [
        Article(
            f"c{number}",
            each.conversation,
            sections(each, f"c{number}-" if len(transcripts) > 1 else ""),
            [turn for turn in each.turns if not each.is_inherited(turn)],
        )
        for number, each in enumerate(transcripts, 1)
    ]
    turns = [turn for article in articles for turn in article.turns]
    anchors = {article.conversation.conversation_id: article.anchor for article in articles}
    return render("conversations.html", articles=articles, anchors=anchors, turns=turns, totals=Totals.of(turns))


def _sum(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None
