"""The turns and forks of a conversation, to jump between."""

from rich.text import Text

from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.entries import Entry, Fork, TurnStart
from turnscope_reader.transcript.load import Transcript, title_of
from turnscope_viewer.widgets.grid import Column, Grid


class Outline(Grid[Entry]):
    def __init__(self) -> None:
        super().__init__([Column("Turns", self._cell, 10, grows=1)])
        self._places: dict[str, int] = {}
        self._digits = 1

    def show_transcript(self, transcript: Transcript) -> None:
        rows = [entry for entry in transcript.entries if isinstance(entry, TurnStart | Fork)]
        self._places = {entry.key if isinstance(entry, Fork) else entry.turn.turn_id: i for i, entry in enumerate(rows)}
        self._digits = len(str(max((turn.turn_index for turn in transcript.turns), default=1)))
        self.show(rows, self.cursor)

    def point_at(self, entry: Entry) -> None:
        index = self._places.get(entry.key if isinstance(entry, Fork) else entry.turn.turn_id, 0)
        if index != self.cursor:
            self.move_to(index)

    def _cell(self, entry: Entry) -> Text:
        if isinstance(entry, Fork):
            arrow = "from" if entry.direction == "from" else "into"
            return Text.assemble(" " * self._digits, label(f"{glyphs.FORK} {arrow} {title_of(entry.other)}", "fork"))
        turn = entry.turn
        text = Text.assemble(
            (f"{turn.turn_index:>{self._digits}} ", "muted"),
            glyphs.status(turn.status, turn.error_count),
            " ",
            label(turn.user_text) if turn.user_text else label(turn.assistant_text or "no text", "absent"),
        )
        if isinstance(entry, TurnStart) and entry.is_inherited:
            text.stylize("inherited")
        return text
