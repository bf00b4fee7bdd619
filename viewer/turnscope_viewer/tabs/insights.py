"""Plots and tables over the turns that pass the filter."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.geometry import Size

from turnscope_reader import formatting
from turnscope_reader.formatting import UNKNOWN, count, duration, plural, share
from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter, condition_text, score_key
from turnscope_reader.queries.findings import Cause
from turnscope_reader.queries.insights import Group, Insights, Period, Repeat, insights
from turnscope_reader.queries.score_trends import ScoreTrend
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.findings import finding_key
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import OpenConversation
from turnscope_viewer.rendering.plots import bar_chart
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.caption import Caption
from turnscope_viewer.widgets.grid import Cell, Column, Grid
from turnscope_viewer.widgets.score_panel import ScorePanel
from turnscope_viewer.widgets.waste_tables import CauseTable, InputTable

_PLOTS: dict[str, tuple[Callable[[Period], float | None], Callable[[float | None], str], str]] = {
    "Turns": (lambda period: period.turns, count, "model"),
    "Tokens": (lambda period: period.tokens, count, "tool"),
    "Cost": (lambda period: period.cost_usd, formatting.cost, "fork"),
}
_LABELS = {"project": "project", "user": "user", "env": "environment", "version": "version"}
_PERIOD_UNITS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
# A plot's border and axis.
_PLOT_FRAME = 12


def _figure(title: str, cell: Callable[[Group], Cell], width: int = 6, hide_below: int = 0) -> Column[Group]:
    return Column(title, cell, width, is_number=True, hide_below=hide_below)


def _groups(kind: str, counted: str, *more: Column[Group]) -> Grid[Group]:
    shown = formatting.last_folders if kind == "project" else str
    columns = [
        Column[Group](_LABELS.get(kind, kind).capitalize(), lambda group: shown(group.name or UNKNOWN), 8, grows=1),
        _figure(counted, lambda group: count(group.total), 5),
        _figure("Failed", lambda group: Text(share(group.failed, group.total), "error" if group.failed else "muted")),
        _figure("p50", lambda group: duration(group.p50_ms)),
        _figure("p95", lambda group: duration(group.p95_ms)),
        _figure("p99", lambda group: duration(group.p99_ms), hide_below=64),
    ]
    return Grid([*columns, *more], id=kind)


class InsightsTab(Tab):
    TITLE = "Insights"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "next_table", "Next table")]

    def __init__(self) -> None:
        super().__init__()
        cost = _figure("Cost", lambda group: formatting.cost(group.cost_usd, group.unpriced_call_count), 10)
        cached = _figure("Cached", lambda group: share(group.cache_read_tokens, group.input_tokens))
        self._summary = Caption(id="summary")
        self._plots = {name: Caption() for name in _PLOTS}
        self._agents = _groups("agent", "Turns", cost)
        self._labels = {key: _groups(key, "Turns", cost) for key in _LABELS}
        self._models = _groups("model", "Calls", cached)
        self._tools = _groups("tool", "Calls", _figure("In all", lambda group: duration(group.total_ms), 7))
        self._repeats = Grid[Repeat](
            [
                Column("Times", lambda repeat: count(repeat.calls), 5, is_number=True),
                Column("Call", _repeated_call, 10, grows=1),
                Column("Turn", lambda repeat: formatting.short_id(repeat.turn_id), 9),
            ],
            id="repeated",
        )
        self._scores = ScorePanel()
        self._causes, self._input = CauseTable(), InputTable()
        self._insights: Insights | None = None
        self._fetch = Fetch(self, self._show)

    def compose(self) -> ComposeResult:
        tables: list[tuple[Grid[Any], str, str]] = [
            (self._agents, "Turns by agent", "No turns."),
            *((self._labels[key], f"Turns by {noun}, the dearest first", "") for key, noun in _LABELS.items()),
            (self._models, "LLM calls by model", "No LLM calls."),
            (self._tools, "Calls by tool", "No tool calls."),
            (self._input, "Where the input went", "No tokens were counted."),
            (self._repeats, "Repeated tool calls", "No turn repeated a call with the same arguments."),
        ]
        for grid, title, placeholder in tables:
            grid.border_title, grid.placeholder = title, Text(placeholder, "muted")
        for grid in self._labels.values():
            grid.display = False
        yield self._summary
        with VerticalScroll(can_focus=False):
            yield Horizontal(*self._plots.values(), id="plots")
            yield self._causes
            yield self._scores
            yield Container(*(grid for grid, _, _ in tables), id="tables")

    @property
    def count_text(self) -> str:
        totals = self._insights.totals if self._insights else None
        return f"{plural(totals.turns, 'turn')} in {plural(totals.conversations, 'conversation')}" if totals else ""

    def apply(self, filter: Filter) -> None:
        self._input.apply(filter)
        self._fetch.start(
            lambda reader: insights(reader, filter, max(8, self.app.size.width // len(_PLOTS) - _PLOT_FRAME))
        )

    def reload(self) -> None:
        self._input.fetch.again()
        self._fetch.again()

    def on_resize(self) -> None:
        self._fetch.again()

    def take_focus(self) -> None:
        first = self._causes if self._causes.display else self._scores.grid if self._scores.display else self._agents
        self.screen.set_focus(first, scroll_visible=False)

    def action_next_table(self) -> None:
        self.screen.focus_next("InsightsTab Grid")

    def _show(self, found: Insights) -> None:
        if found == self._insights:
            return
        self._causes.show_causes(found.causes)
        is_first = self._insights is None
        self._insights, totals = found, found.totals
        figures = {
            "failed": share(totals.failed_turns, totals.turns),
            "tokens in": count(totals.input_tokens),
            "out": count(totals.output_tokens),
            "cache hit rate": share(totals.cache_read_tokens, totals.input_tokens),
            "cost": formatting.cost(totals.cost_usd, totals.unpriced_call_count),
        }
        if found.judges_cost_usd:
            figures["judges"] = formatting.cost(found.judges_cost_usd, found.judges_unpriced_call_count)
        parts = [Text.assemble((f"{name} ", "muted"), (figure, "heading")) for name, figure in figures.items()]
        self._summary.show(Text("   ").join(parts))
        size, unit = next((size, unit) for size, unit in _PERIOD_UNITS if found.period_seconds % size == 0)
        period = plural(found.period_seconds // size, unit).removeprefix("1 ")
        for name, plot in self._plots.items():
            is_partial = name == "Cost" and totals.unpriced_call_count and totals.cost_usd is not None
            plot.border_title = f"{name} per {period}{' (≥)' if is_partial else ''}"
            plot.draw(partial(_plot, found.periods, name))
        tables = {self._agents: found.agents, self._models: found.models, self._tools: found.tools}
        for key, grid in self._labels.items():
            tables[grid] = found.labels.get(key, [])
            grid.display = bool(tables[grid])
        for grid, groups in tables.items():
            names, current = [group.name for group in groups], grid.current
            grid.show(groups, names.index(current.name) if current and current.name in names else None)
        self._repeats.show(found.repeats, self._repeats.cursor)
        self._scores.show(found.scores, [each.started_at for each in found.periods], period)
        if self._causes.has_focus or (is_first and self._agents.has_focus):
            self.take_focus()
        self.post_message(self.Loaded())

    @on(Grid.Chosen)
    def _open(self, event: Grid.Chosen) -> None:
        row, key = event.grid.current, event.grid.id or ""
        if isinstance(row, Repeat):
            self.post_message(
                OpenConversation(Location(row.conversation_id, row.turn_id), (row.tool_name,) if row.tool_name else ())
            )
        elif isinstance(row, Cause):
            place = Location(row.conversation_id, row.turn_id, row.trace_id)
            self.post_message(OpenConversation(place, key=finding_key(row.trace_id, row.span_id, row.message)))
        elif isinstance(row, ScoreTrend):
            self.post_message(self.Narrowed(f"{score_key(row.name)}:*"))
        elif isinstance(row, Group):
            self.post_message(self.Narrowed(condition_text(key, row.name) if row.name else f"-{key}:*"))


def _plot(periods: list[Period], name: str, size: Size) -> Text:
    read, as_text, style = _PLOTS[name]
    return bar_chart([(period.started_at, read(period)) for period in periods], as_text, style, *size)


def _repeated_call(repeat: Repeat) -> Text:
    return Text.assemble(label(repeat.tool_name, "tool"), " ", label(repeat.arguments))
