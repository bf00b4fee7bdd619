"""The scores of a list's rows. They have a column once there are any."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from rich.text import Text
from textual.widget import Widget

from turnscope_reader.queries.filters import SCORE, Filter
from turnscope_reader.queries.listing import ConversationRow, TurnRow
from turnscope_reader.queries.score_filters import chosen_name
from turnscope_reader.queries.scores import Result, failed_checks, of_turn
from turnscope_reader.terminal import glyphs, scores
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.widgets.grid import Column

Row = TypeVar("Row", bound=ConversationRow | TurnRow)

# In a narrower list, the scores take the place of the tokens.
_ROOM_FOR_BOTH = 100


class ScoreColumn(Generic[Row]):
    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._results: dict[str, list[Result]] = {}
        self.filter = Filter()
        self._is_shown = False

    def show(self, results: dict[str, list[Result]]) -> None:
        self._results = results
        self._is_shown |= bool(results)

    def with_failed_checks(self, id_column: str, use: Callable[[set[str]], object]) -> None:
        """A list that shows no scores asks for nothing, and so answers at once."""
        if self._is_shown:
            Fetch(self._owner, use).start(lambda reader: failed_checks(reader, id_column))
        else:
            use(set())

    def added_to(self, columns: Sequence[Column[Row]]) -> Sequence[Column[Row]]:
        if not self._is_shown:
            return columns
        others = [replace(each, hide_below=_ROOM_FOR_BOTH) if each.field == "tokens" else each for each in columns]
        return [*others, Column("Scores", self._cell, 7, field=SCORE)]

    def status(self, row: Row) -> Text:
        return glyphs.status(row.status, row.error_count, scores.has_failed(self._of(row)))

    def _cell(self, row: Row) -> Text:
        return scores.brief(self._of(row), chosen_name(self.filter))

    def _of(self, row: Row) -> list[Result]:
        results = self._results.get(row.conversation_id, [])
        return of_turn(results, row.turn_id) if isinstance(row, TurnRow) else results
