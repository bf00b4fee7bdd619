"""The conversation as one scrolling transcript, with a cursor that moves from entry to entry."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.timer import Timer

from turnscope_reader.terminal.canvas import Line
from turnscope_reader.transcript.entries import Entry, Fork, SubAgent, TurnStart
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.records import Turn
from turnscope_viewer.rendering.transcript import EntryRenderer
from turnscope_viewer.widgets.document import Document, Position

_MARGIN_ROWS = 2
_SILENT_TICK_SECONDS = 30


class TranscriptView(Document):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Show it whole", show=False, id="open"),
        Binding("left,h", "fold", "Fold", show=False, id="fold"),
        Binding("right,l", "unfold", "Unfold", show=False, id="unfold"),
        Binding("space", "toggle_fold", "Fold or unfold", show=False, id="toggle-fold"),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    class Scrolled(Message):
        pass

    @dataclass
    class EndWanted(Message):
        """The first turn (-1) or the last (1), which is not loaded."""

        step: int

    def __init__(self) -> None:
        super().__init__()
        self._transcript: Transcript | None = None
        self._shown: list[Entry] = []
        self._unfolded: set[str] = set()
        self._cursor = 0
        self._next_tick: Timer | None = None

    @property
    def current(self) -> Entry | None:
        return self._shown[self._cursor] if self._shown else None

    @property
    def top_turn(self) -> Turn | None:
        return self._shown[self.top.block].turn if self._shown else None

    def place(self, top: Position) -> None:
        super().place(top)
        if self._transcript and self._transcript.is_partial:
            self.post_message(self.Scrolled())

    def show_transcript(self, transcript: Transcript) -> None:
        """The cursor, the folds and what is on screen all stay as they are."""
        self._transcript = transcript
        self._rebuild()
        self._keep_ticking()
        self.post_message(self.Moved())

    def highlight(self, pattern: re.Pattern[str] | None) -> None:
        self.pattern = pattern
        self._rebuild()

    def following(self, is_wanted: Callable[[Entry], object], step: int, *, wraps: bool = True) -> Entry | None:
        """The next such entry in that direction, even if it is folded away."""
        entries = self._transcript.entries[::step] if self._transcript else []
        here = next((index for index, entry in enumerate(entries) if entry is self.current), 0)
        return next(filter(is_wanted, entries[here + 1 :] + (entries[: here + 1] if wraps else [])), None)

    def go_to(self, entry: Entry, *, unfold: bool = False, to_top: bool = False) -> None:
        needed = {*entry.inside, *([entry.key] if unfold else [])}
        if not needed <= self._unfolded:
            self._unfolded |= needed
            self._rebuild()
        index = next(index for index, shown in enumerate(self._shown) if shown is entry)
        line = self.line_of_hit(index) if self.pattern and self.rows else 0
        is_in_view = self.rows and 0 <= self.row_of(Position(index, line)) < self.rows - _MARGIN_ROWS
        self._set_cursor(index)
        if to_top:
            self.place(Position(index))
        elif not is_in_view:
            self.place(Position(index, line - (self.rows or self.app.size.height) // 3))

    def shows_hit(self, entry: Entry) -> bool:
        """Whether a hit can be seen in the entry as it is folded."""
        lines = EntryRenderer(entry, None, False, self.pattern).block().draw(self.canvas)
        return any(self.pattern and self.pattern.search("".join(part.text for part in line)) for line in lines)

    def action_move(self, step: int) -> None:
        if not self._shown:
            return
        top = self.row_of(Position(self._cursor))
        bottom = top + len(self.lines_of(self._cursor))
        if bottom <= 0 or top >= self.rows:
            # The wheel has left the cursor behind.
            self._set_cursor(self.at_row(0 if step > 0 else self.rows - 1).block)
        elif (step > 0 and bottom > self.rows) or (step < 0 and top < 0):
            super().action_move(step * 3)
        elif 0 <= self._cursor + step < len(self._shown):
            self._set_cursor(self._cursor + step)
            self._reveal(step)

    def action_page(self, step: int) -> None:
        row, top = min(max(self.row_of(Position(self._cursor)), 0), self.rows - 1), self.top
        super().action_page(step)
        if self._shown:
            self._set_cursor(self.at_row(row if self.top != top else self.rows if step > 0 else 0).block)

    def action_first(self) -> None:
        self._ask_for_end(-1)

    def action_last(self) -> None:
        self._ask_for_end(1)

    def go_to_end(self, step: int) -> None:
        """The first entry that is loaded (-1), or the last (1)."""
        if step < 0:
            super().action_first()
        else:
            super().action_last()
        self._set_cursor(0 if step < 0 else max(0, len(self._shown) - 1))

    def action_choose(self) -> None:
        if isinstance(self.current, SubAgent) and self.current.key not in self._unfolded:
            self.action_unfold()
        else:
            self.post_message(self.Chosen())

    def action_unfold(self) -> None:
        if self.current:
            self._unfolded.add(self.current.key)
            self._rebuild()

    def action_fold(self) -> None:
        """Folds the entry, or else the sub-agent that holds it."""
        if entry := self.current:
            key = entry.key if entry.key in self._unfolded or not entry.inside else entry.inside[-1]
            self._unfolded.discard(key)
            self._cursor = next(index for index, shown in enumerate(self._shown) if shown.key == key)
            self._rebuild()
            self.go_to(self._shown[self._cursor])

    def action_toggle_fold(self) -> None:
        if self.current and self.current.key in self._unfolded:
            self.action_fold()
        else:
            self.action_unfold()

    def on_click(self, event: events.Click) -> None:
        if self._shown and (offset := event.get_content_offset(self)):
            index = self.at_row(offset.y).block
            if index != self._cursor:
                self._set_cursor(index)
            elif isinstance(self.current, Fork):
                self.action_choose()
            else:
                self.action_toggle_fold()

    def decorated(self, index: int, line: Line) -> Strip:
        entry = self._shown[index]
        if self._transcript and self._transcript.is_inherited(entry.turn) and not isinstance(entry, Fork):
            line = list(Segment.apply_style(line, post_style=self.canvas.console.get_style("inherited")))
        is_spacer = isinstance(entry, TurnStart | Fork) and not any(segment.text for segment in line)
        has_cursor = index == self._cursor and not is_spacer
        return self.to_strip(line, has_cursor=has_cursor, is_tinted=has_cursor and len(self.lines_of(index)) <= 3)

    def _ask_for_end(self, step: int) -> None:
        if self._transcript and (self._transcript.earlier if step < 0 else self._transcript.later):
            self.post_message(self.EndWanted(step))
        else:
            self.go_to_end(step)

    def _set_cursor(self, index: int) -> None:
        self._cursor = index
        self.refresh()
        self.post_message(self.Moved())

    def _reveal(self, step: int) -> None:
        top, height = self.row_of(Position(self._cursor)), len(self.lines_of(self._cursor))
        lowest, highest = height + _MARGIN_ROWS - self.rows, -_MARGIN_ROWS
        if step > 0 and -top < lowest:
            self.place(Position(self._cursor, min(lowest, highest)))
        elif step < 0 and -top > highest:
            self.place(Position(self._cursor, max(lowest, highest)))

    def _keep_ticking(self) -> None:
        """The clock of a running turn moves although nothing arrives."""
        steps = [entry.running for entry in self._shown if isinstance(entry, TurnStart) and entry.running]
        if self._next_tick:
            self._next_tick.stop()
        if steps:
            seconds = _SILENT_TICK_SECONDS if all(step.is_silent for step in steps) else 1
            self._next_tick = self.set_timer(seconds, self._tick)

    def _tick(self) -> None:
        self._rebuild()
        self._next_tick = None
        self._keep_ticking()

    def _rebuild(self) -> None:
        if self._transcript is None:
            return
        old = self._shown
        self._shown = [entry for entry in self._transcript.entries if self._unfolded.issuperset(entry.inside)]
        places = {entry.key: index for index, entry in enumerate(self._shown)}

        def moved(index: int) -> int:
            """Where an entry is now, or else the nearest one before it."""
            return next((places[entry.key] for entry in reversed(old[: index + 1]) if entry.key in places), 0)

        self._cursor = moved(self._cursor)
        blocks = [
            EntryRenderer(entry, previous, entry.key in self._unfolded, self.pattern).block()
            for entry, previous in zip(self._shown, [None, *self._shown], strict=False)
        ]
        self.show(blocks, Position(moved(self.top.block), self.top.line), self.pattern)
