"""The turns and forks of a conversation, to jump between."""

from rich.text import Text

from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.entries import Entry, Fork, TurnStart
from turnscope_reader.transcript.lineage import turn_key
from turnscope_reader.transcript.load import Transcript, title_of
from turnscope_viewer.widgets.grid import Column, Grid
from turnscope_viewer.widgets.transcript_view import TranscriptView


class Outline(Grid[Entry]):
    def __init__(self) -> None:
        super().__init__([Column("Turns", self._cell, 10, grows=1)])
        self._places: dict[object, int] = {}
        self._is_partial = False
        self._digits = 1

    def show_transcript(self, transcript: Transcript) -> None:
        rows = [entry for entry in transcript.entries if isinstance(entry, TurnStart | Fork)]
        current = self.current
        self._places = {_place_key(entry): index for index, entry in enumerate(rows)}
        self._digits = len(str(max((turn.turn_index for turn in transcript.turns), default=1)))
        self._is_partial = transcript.is_partial
        self.show(rows, self._places.get(_place_key(current), self.cursor) if current else 0)

    def point_at(self, entry: Entry) -> None:
        if (index := self._places.get(_place_key(entry), 0)) != self.cursor:
            self.move_to(index)

    def action_first(self) -> None:
        self._go_to_end(-1)

    def action_last(self) -> None:
        self._go_to_end(1)

    def _go_to_end(self, step: int) -> None:
        if self._is_partial:
            self.post_message(TranscriptView.EndWanted(step))
        else:
            self.action_move(step * len(self.rows))

    def _cell(self, entry: Entry) -> Text:
        if isinstance(entry, Fork):
            arrow = "from" if entry.direction == "from" else "into"
            return Text.assemble(" " * self._digits, label(f"{glyphs.FORK} {arrow} {title_of(entry.other)}", "fork"))
        turn = entry.turn
        text = Text.assemble(
            (f"{turn.turn_index:>{self._digits}} ", "muted"),
            glyphs.status(turn.status, turn.error_count, isinstance(entry, TurnStart) and entry.has_failed_check),
            " ",
            label(turn.user_text) if turn.user_text else label(turn.assistant_text or "no text", "absent"),
        )
        if isinstance(entry, TurnStart) and entry.is_inherited:
            text.stylize("inherited")
        return text


def _place_key(entry: Entry) -> object:
    return entry.key if isinstance(entry, Fork) else turn_key(entry.turn)
