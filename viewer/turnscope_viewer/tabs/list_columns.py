"""The columns that both lists have, and the order that their titles show."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar, cast

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.ids import Location
from turnscope_reader.queries.details import NO_DETAILS, Details, load_details
from turnscope_reader.queries.filters import SCORE, Filter
from turnscope_reader.queries.listing import ConversationRow, Order, TurnRow
from turnscope_reader.terminal import glyphs
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.tabs.running_rows import RunningRows
from turnscope_viewer.tabs.score_column import ScoreColumn
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Cell, Column, Grid

Row = TypeVar("Row", bound=ConversationRow | TurnRow)

_TEXT_FIELDS = ("title", "agent_name", "model")
# The order in which `s` goes through them: the most useful first.
_SORTS = ("last_at", "cost_usd", SCORE, "duration_ms", "tokens", "error_count", "step_count", "turn_count")


class ListColumns(Generic[Row]):
    """Steps, scores, findings and what is running are read only for the rows on screen."""

    def __init__(self, owner: Tab, own_columns: Sequence[Column[Row]]) -> None:
        self._owner = owner
        self.scores = ScoreColumn[Row](owner)
        self._running_rows = RunningRows[Row](owner, lambda: self.grid.redraw())
        self._columns: list[Column[Row]] = [
            Column("", self._status_cell, 2, field="error_count"),
            Column("When", _age, 10, field="last_at"),
            *(self._with_findings(each) if each.field == "title" else each for each in own_columns),
            Column("Steps", self._steps_cell, 12, hide_below=108, field="step_count"),
            Column("Tokens", lambda row: formatting.count(row.tokens), 7, is_number=True, field="tokens"),
            Column("Cost", _cost, 10, is_number=True, field="cost_usd"),
            Column("Time", lambda row: formatting.duration(row.duration_ms), 6, is_number=True, field="duration_ms"),
        ]
        self.grid = Grid[Row](self._columns)
        self._order = Order()
        self._details = NO_DETAILS
        self._wanted: frozenset[str] = frozenset()
        self._fetch = Fetch(owner, self._show_details, may_lag=True, can_wait=True)

    def show(self, filter: Filter, order: Order) -> None:
        self.scores.filter, self._order = filter, order
        self._lay_out()

    def next_sort(self, order: Order) -> str:
        shown = {column.field for column in self.grid.columns}
        fields = [field for field in (*_SORTS, *_TEXT_FIELDS) if field in shown]
        return fields[(fields.index(order.field) + 1) % len(fields)]

    def load_details(self, *, has_data_changed: bool = False, is_same_list: bool = False) -> None:
        """Rows that new data brings into the same list do not cut short a query that is under way."""
        wanted = frozenset(self.grid.rows[index].conversation_id for index in self.grid.in_view)
        if is_same_list and self._wanted and wanted:
            self._wanted = wanted
        if not wanted <= self._wanted:
            self._wanted = wanted
            self._fetch.start(lambda reader: load_details(reader, self._wanted, self._details))
        elif has_data_changed:
            self._fetch.again()

    def _show_details(self, details: Details) -> None:
        before, self._details = self._details, details
        if details != before:
            self.scores.show(details.scores)
            self._running_rows.show(details.running)
            self._lay_out()

    def _lay_out(self) -> None:
        order = self._order
        arrow = "▼" if order.is_descending else "▲"
        self.grid.columns = [
            replace(column, title=Text(f"{column.title}{arrow}", "key")) if column.field == order.field else column
            for column in self.scores.added_to(self._running_rows.added_to(self._columns))
        ]
        self.grid.redraw()

    def _with_findings(self, column: Column[Row]) -> Column[Row]:
        """The count goes before the title, so that the other rows give up no room for it."""
        title = cast(Callable[[Row], Text], column.cell)

        def cell(row: Row) -> Text:
            count = self._details.findings[row.conversation_id, row.turn_id if isinstance(row, TurnRow) else None]
            return Text.assemble(glyphs.findings(count), title(row))

        return replace(column, cell=cell)

    def _status_cell(self, row: Row) -> Text:
        marks, place = self._owner.app.marks, place_of(row)
        mark = glyphs.mark(verdict) if (verdict := marks.label_of(place)) or marks.at(place) else ""
        return Text.assemble(self.scores.status(row), mark)

    def _steps_cell(self, row: Row) -> Cell:
        steps = self._details.steps.get(row.conversation_id, ())
        if isinstance(row, TurnRow):
            steps = [step for step in steps if step.turn_id == row.turn_id]
        return lambda width: glyphs.steps(steps, width)


def place_of(row: ConversationRow | TurnRow) -> Location:
    """What a mark on the row is about."""
    if isinstance(row, TurnRow):
        return Location(row.conversation_id, row.turn_id, row.trace_id)
    return Location(row.conversation_id)


def sorted_by(field: str, before: Order) -> Order:
    """The same field again turns the order round."""
    return Order(field, not before.is_descending if field == before.field else field not in (SCORE, *_TEXT_FIELDS))


def _age(row: ConversationRow | TurnRow) -> Text:
    return Text(formatting.age(row.last_at), "muted")


def _cost(row: ConversationRow | TurnRow) -> Cell:
    return formatting.cost(row.cost_usd, row.unpriced_call_count)
