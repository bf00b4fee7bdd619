"""A waterfall of one turn's spans."""

from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from turnscope_reader import formatting
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.lineage import turn_key
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.sliding_window import slid_to
from turnscope_reader.transcript.spans import TimedSpan
from turnscope_reader.transcript.timeline import Timeline, load_timeline
from turnscope_schemas.records import Turn
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering import plots
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.screens.raw import RawScreen
from turnscope_viewer.widgets.caption import Caption
from turnscope_viewer.widgets.grid import Cell, Column, Grid

_GLYPHS = {"agent": ("◉", "fork"), "model": ("●", "model"), "tool": ("◆", "tool"), "other": ("○", "other")}
_KIND_NAMES = {"model": "models", "tool": "tools", "other": "elsewhere"}
_DEEPEST_INDENT = 12


class TimelineScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "turn(-1)", "Previous turn", id="previous-turn"),
        Binding("right_square_bracket", "turn(1)", "Next turn", id="next-turn"),
        Binding("r", "raw", "Raw span", show=False, id="raw"),
    ]

    def __init__(self, transcript: Transcript, turn: Turn) -> None:
        super().__init__()
        self._transcript = transcript
        self._index = list(map(turn_key, transcript.turns)).index(turn_key(turn))
        self._timeline = Timeline([], {}, 0, 0, {})
        self._summary = Caption(id="summary")
        self._grid = Grid[TimedSpan](
            [
                Column("Span", self._branch, 24, grows=1),
                Column("Took", lambda span: formatting.duration(span.duration_ms), 7, is_number=True),
                Column(lambda width: plots.ruler(self._length / 1e6, width), self._bar, 20, grows=3),
            ]
        )
        self._fetch = Fetch(self, self._show)

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._grid

    def on_mount(self) -> None:
        self.action_turn(0)

    def reload(self) -> None:
        self._fetch.again()

    def action_turn(self, step: int) -> None:
        if 0 <= self._index + step < len(self._transcript.turns):
            self._index += step
            turn = self._transcript.turns[self._index]
            self.top_bar.show("Timeline", formatting.dotted(f"turn {turn.turn_index}", (turn.user_text or "")[:200]))
            self._grid.move_to(0)
            known = self._transcript
            self._fetch.start(lambda reader: (slid_to(reader, known, turn), load_timeline(reader, known, turn)))

    @on(Grid.Chosen)
    def action_raw(self) -> None:
        if span := self._grid.current:
            self.app.push_screen(RawScreen(span.trace_id, span.span_id))

    @property
    def _length(self) -> int:
        return max(1, self._timeline.end_ns - self._timeline.start_ns)

    def _show(self, loaded: tuple[Transcript, Timeline]) -> None:
        (transcript, timeline), shown = loaded, turn_key(self._transcript.turns[self._index])
        if shown in (keys := list(map(turn_key, transcript.turns))):
            self._transcript, self._index = transcript, keys.index(shown)
        if timeline == self._timeline:
            return
        self._timeline = timeline
        total = sum(timeline.spent_ms.values())
        shares = [
            Text.assemble(
                (f"{_GLYPHS[kind][0]} {_KIND_NAMES[kind]} ", _GLYPHS[kind][1]),
                formatting.duration(spent),
                (f" {formatting.share(spent, total)}", "muted"),
            )
            for kind, spent in timeline.spent_ms.items()
        ]
        self._summary.show(Text("    ").join(shares))
        self._grid.show(timeline.spans, self._grid.cursor)

    def _glyph(self, span: TimedSpan) -> tuple[str, str]:
        return ("✗", "error") if span.status == "error" else _GLYPHS[self._timeline.kinds[span[:2]]]

    def _branch(self, span: TimedSpan) -> Text:
        return Text.assemble("  " * min(span.depth, _DEEPEST_INDENT), self._glyph(span), " ", label(span.name))

    def _bar(self, span: TimedSpan) -> Cell:
        start, end = ((moment - self._timeline.start_ns) / self._length for moment in (span.start_ns, span.end_ns))
        return lambda width: plots.span_bar(start, end, width, self._glyph(span)[1])
