"""Makes a list's times tick for the rows on screen whose turns are still running."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from rich.text import Text
from textual.widget import Widget

from turnscope_reader import formatting
from turnscope_reader.queries.listing import ConversationRow, TurnRow
from turnscope_reader.queries.running import RunningStep
from turnscope_viewer.widgets.grid import Cell, Column

Row = TypeVar("Row", bound=ConversationRow | TurnRow)


class RunningRows(Generic[Row]):
    def __init__(self, owner: Widget, changed: Callable[[], object]) -> None:
        self._owner, self._changed = owner, changed
        self._steps: list[RunningStep] = []
        self._is_ticking = False

    def show(self, steps: list[RunningStep]) -> None:
        self._steps = steps
        if steps and not self._is_ticking:
            self._tick()

    def added_to(self, columns: Sequence[Column[Row]]) -> Sequence[Column[Row]]:
        cells = {"last_at": self._when, "duration_ms": self._time}
        return [self._with(each, cells[each.field]) if each.field in cells else each for each in columns]

    def _with(self, column: Column[Row], running_cell: Callable[[RunningStep, Row], Cell]) -> Column[Row]:
        def cell(row: Row) -> Cell:
            own = [step for step in self._steps if step.conversation_id == row.conversation_id]
            turn_id = row.turn_id if isinstance(row, TurnRow) else own[-1].turn_id if own else None
            step = next((step for step in own if step.turn_id == turn_id and row.status == "incomplete"), None)
            return (step and running_cell(step, row)) or column.cell(row)

        return replace(column, cell=cell)

    def _when(self, step: RunningStep, row: Row) -> Cell:
        heard_at = max(step.heard_at, row.last_at)
        return Text(formatting.age(heard_at), "muted") if step.is_silent else Text("running", "warning")

    def _time(self, step: RunningStep, row: Row) -> Cell:
        return Text(step.elapsed, "warning") if isinstance(row, TurnRow) and not step.is_silent else None

    def _tick(self) -> None:
        self._changed()
        self._is_ticking = not all(step.is_silent for step in self._steps)
        if self._is_ticking:
            self._owner.set_timer(1, self._tick)
