"""A table of scores, beside a plot of the one under the cursor."""

from collections.abc import Sequence
from datetime import datetime

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from turnscope_reader.formatting import count, number, share
from turnscope_reader.queries.score_trends import ScoreTrend
from turnscope_reader.terminal.canvas import label
from turnscope_viewer.rendering.plots import dot_chart
from turnscope_viewer.widgets.caption import Caption
from turnscope_viewer.widgets.grid import Column, Grid


class ScorePanel(Horizontal):
    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self.grid = Grid[ScoreTrend](
            [
                Column("Score", lambda trend: trend.name, 10, grows=2),
                Column("Given", lambda trend: count(trend.total), 5, is_number=True),
                Column("Errors", _errors, 6, is_number=True, hide_below=50),
                Column("Result", _result, 11, grows=1),
            ]
        )
        self.grid.border_title = "Scores"
        self._plot = Caption()
        self._moments: Sequence[datetime] = ()
        self._period = ""

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._plot

    def show(self, trends: Sequence[ScoreTrend], moments: Sequence[datetime], period: str) -> None:
        self.display, self._moments, self._period = bool(trends), moments, period
        names, current = [trend.name for trend in trends], self.grid.current
        self.grid.show(trends, names.index(current.name) if current and current.name in names else None)
        self._draw_plot()

    @on(Grid.Moved)
    def _draw_plot(self) -> None:
        if trend := self.grid.current:
            points = list(zip(self._moments, trend.by_period, strict=True))
            as_text, bounds = (_percent, (0, 1)) if trend.is_share else (number, ())
            self._plot.border_title = Content(f"{label(trend.name).plain} per {self._period}")
            self._plot.draw(lambda size: dot_chart(points, as_text, bounds, *size))


def _percent(figure: float | None) -> str:
    return share(figure, 1)


def _errors(trend: ScoreTrend) -> Text:
    return Text(count(trend.errors), "warning" if trend.errors else "muted")


def _result(trend: ScoreTrend) -> Text:
    if trend.overall is None:
        return Text("none", "absent")
    if not trend.is_share:
        return Text.assemble(number(trend.overall), (" mean", "muted"))
    return Text.assemble(_percent(trend.overall), " ", label(trend.label or "passed", "muted"))
