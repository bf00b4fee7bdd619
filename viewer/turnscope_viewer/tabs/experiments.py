"""The list of experiments."""

import math
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from turnscope_reader import formatting
from turnscope_reader.experiments.listing import Experiment, list_experiments
from turnscope_reader.queries.filters import Filter, condition_text
from turnscope_reader.terminal.canvas import label
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CompareExperiments
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Column, Grid

_NONE_YET = """\
No experiments yet.

Each run of a data set appears here, to be compared with the one before.

For pydantic-evals: pip install logfire, which it reports through, and call
turnscope.configure() after importing pydantic_evals.

`turnscope replay` makes one from turns that are already recorded."""


class ExperimentsTab(Tab):
    TITLE = "Experiments"
    IS_FILTERED = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "baseline", "Baseline", tooltip="Compare the others with this experiment", id="baseline"),
        Binding("t", "turns", "Turns", tooltip="List this experiment's turns", id="experiment-turns"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._baseline_id: str | None = None
        self._grid = Grid[Experiment](
            [
                Column("When", lambda each: Text(formatting.age(each.started_at), "muted"), 10),
                Column("Experiment", self._name_cell, 14, grows=3),
                Column("Data set", lambda each: each.dataset or formatting.UNKNOWN, 8, grows=1),
                Column("Passed", _passed, 12, is_number=True),
                Column("", lambda each: lambda width: _bar(each, width), 10, grows=1, hide_below=100),
                Column(
                    "Cost", lambda each: formatting.cost(each.cost_usd, each.unpriced_call_count), 10, is_number=True
                ),
                Column(
                    "Judges",
                    lambda each: formatting.cost(each.judges_cost_usd, each.judges_unpriced_call_count),
                    9,
                    is_number=True,
                ),
            ]
        )
        self._fetch = Fetch(self, self._show)

    def compose(self) -> ComposeResult:
        yield self._grid

    def apply(self, filter: Filter) -> None:
        self._fetch.start(list_experiments)

    def reload(self) -> None:
        self._fetch.again()

    def take_focus(self) -> None:
        self.screen.set_focus(self._grid)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return len(self._grid.rows) > 0 or self._fetch.is_running

    def action_baseline(self) -> None:
        """Like a turn's Diff, the second press opens the comparison."""
        if (current := self._grid.current) and self._baseline_id not in (None, current.experiment_id):
            self._open()
        elif current:
            self._baseline_id = None if self._baseline_id else current.experiment_id
            self._grid.redraw()

    def action_turns(self) -> None:
        if current := self._grid.current:
            self.post_message(self.Narrowed(condition_text("experiment", current.experiment_id)))

    @on(Grid.Chosen)
    def _open(self) -> None:
        if current := self._grid.current:
            baseline_id = None if self._baseline_id == current.experiment_id else self._baseline_id
            self.post_message(CompareExperiments(baseline_id, current.experiment_id))

    def _show(self, experiments: list[Experiment]) -> None:
        ids = [each.experiment_id for each in experiments]
        current_id = self._grid.current.experiment_id if self._grid.current else ""
        self._baseline_id = self._baseline_id if self._baseline_id in ids else None
        self._grid.placeholder = Text(_NONE_YET, "muted")
        self._grid.show(experiments, ids.index(current_id) if current_id in ids else None)
        self.refresh_bindings()

    def _name_cell(self, experiment: Experiment) -> Text:
        is_baseline = experiment.experiment_id == self._baseline_id
        kind = "  replay" if experiment.is_replay else ""
        return Text.assemble(("baseline " if is_baseline else "", "warning"), label(experiment.name), (kind, "muted"))


def _passed(experiment: Experiment) -> Text:
    if not (experiment.passed_count or experiment.failed_count):
        return Text(f"{experiment.case_count:,} unchecked", "muted")
    style = "warning" if experiment.failed_count else "success"
    return Text(f"{experiment.passed_count:,} of {experiment.case_count:,}", style)


def _bar(experiment: Experiment, width: int) -> Text:
    # Rounded up, so that one failure in a thousand still shows.
    failed = math.ceil(width * experiment.failed_count / experiment.case_count)
    unchecked_count = experiment.case_count - experiment.passed_count - experiment.failed_count
    passed = width - failed - width * unchecked_count // experiment.case_count
    return Text.assemble(("━" * passed, "success"), ("─" * (width - passed - failed), "faint"), ("╍" * failed, "error"))
