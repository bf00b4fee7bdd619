"""One experiment beside its baseline, and one case of the two side by side."""

from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from turnscope_reader.experiments import wording
from turnscope_reader.experiments.comparison import CasePair, Comparison, compare
from turnscope_reader.exports import export_comparison
from turnscope_reader.terminal.canvas import BLANK, Block, label, row
from turnscope_reader.transcript.comparison import load_side
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.browser import BROWSER_KEY, open_in_browser
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import OpenConversation
from turnscope_viewer.rendering.case import case_blocks
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document
from turnscope_viewer.widgets.grid import Column, Grid

_WIDEST_NAME = 16


class ExperimentScreen(InnerScreen):
    AUTO_FOCUS = "Grid"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "Figures or cases", show=False),
        BROWSER_KEY,
    ]

    def __init__(self, baseline_id: str | None, experiment_id: str) -> None:
        super().__init__()
        self._ids = (baseline_id, experiment_id) if baseline_id else (experiment_id,)
        self._comparison: Comparison | None = None
        self._figures, self._cases = Document(), Grid[CasePair]([])
        self._opens_when_loaded = False
        self._fetch = Fetch(self, self._show)

    def compose_body(self) -> ComposeResult:
        yield self._figures
        yield self._cases

    def on_mount(self) -> None:
        self._fetch.start(lambda reader: compare(reader, *self._ids))

    def reload(self) -> None:
        self._fetch.again()

    def action_browser(self) -> None:
        if comparison := self._comparison:
            open_in_browser(self, lambda reader: export_comparison(reader, comparison))

    def on_key(self, event: events.Key) -> None:
        self._opens_when_loaded = event.key == "enter" and self._comparison is None

    def _show(self, comparison: Comparison) -> None:
        if comparison == self._comparison:
            return
        self._comparison = comparison
        self.top_bar.show(*wording.headline(comparison))
        lines = wording.measure_lines(comparison)
        blocks = [row(wording.tally(comparison)), *([BLANK] if lines else []), *map(row, lines)]
        self._figures.styles.height = len(blocks)
        self._figures.show(blocks, self._figures.top)
        names, current = [case.name for case in comparison.cases], self._cases.current
        self._cases.columns = _columns(comparison)
        self._cases.show(comparison.cases, names.index(current.name) if current and current.name in names else None)
        if self._opens_when_loaded:
            self._open()

    @on(Grid.Chosen)
    def _open(self) -> None:
        self._opens_when_loaded = False
        if self._comparison and (case := self._cases.current):
            self.app.push_screen(CaseScreen(self._comparison, case))


class CaseScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open(1)", "Open the turn", id="open"),
        Binding("b", "open(0)", "Open the baseline's", id="open-baseline"),
        Binding("right_square_bracket", "case(1)", "Next case", id="next-case"),
        Binding("left_square_bracket", "case(-1)", "Previous case", show=False, id="previous-case"),
        BROWSER_KEY,
    ]

    def __init__(self, comparison: Comparison, case: CasePair) -> None:
        super().__init__()
        self._comparison, self._case = comparison, case
        self._fetch: Fetch[list[Block]] = Fetch(self, lambda blocks: self.query_one(Document).show(blocks))

    def on_mount(self) -> None:
        self.action_case(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        trial = self._case.telling_trials[parameters == (1,)]
        return action != "open" or bool(trial and trial.turn)

    def action_open(self, side: int) -> None:
        if (trial := self._case.telling_trials[side]) and trial.turn:
            self.post_message(OpenConversation(trial.turn))

    def action_browser(self) -> None:
        anchor = f"case-{self._comparison.cases.index(self._case) + 1}"
        open_in_browser(self, lambda reader: export_comparison(reader, self._comparison), anchor=anchor)

    def action_case(self, step: int) -> None:
        cases, titles = self._comparison.cases, self._comparison.titles
        self._case = case = cases[(cases.index(self._case) + step) % len(cases)]
        self.top_bar.show(f"Case {case.name}", wording.change(case).plain if titles[0] else "")
        self.refresh_bindings()

        def load(reader: Reader) -> list[Block]:
            sides = [load_side(reader, each.turn) if each and each.turn else None for each in case.telling_trials]
            return case_blocks(case, titles, sides)

        self._fetch.start(load)


def _columns(comparison: Comparison) -> list[Column[CasePair]]:
    before, after = comparison.titles
    widest_case = max((label(case.name).cell_len for case in comparison.cases), default=0)
    is_cut = widest_case > _WIDEST_NAME
    columns = [
        Column[CasePair]("", wording.change, 11),
        Column[CasePair]("Case", lambda case: case.name, max(4, min(widest_case, _WIDEST_NAME)), grows=is_cut),
        Column[CasePair](before, lambda case: wording.verdict(case.before), _width(before)),
        Column[CasePair](after, lambda case: wording.verdict(case.after), _width(after)),
        Column[CasePair]("Why", wording.why, 10, grows=3),
    ]
    return columns if before else [columns[1], *columns[3:]]


def _width(title: str | None) -> int:
    return max(len("unchecked"), min(Text(title or "").cell_len, _WIDEST_NAME))
