"""How many findings a list's rows have. They are read only for the rows on screen."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Generic, TypeVar, cast

from rich.text import Text
from textual.widget import Widget

from turnscope_reader.queries.findings import FindingCounts, finding_counts
from turnscope_reader.queries.listing import ConversationRow, TurnRow
from turnscope_reader.terminal import glyphs
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.widgets.grid import Column

Row = TypeVar("Row", bound=ConversationRow | TurnRow)


class FindingColumn(Generic[Row]):
    def __init__(self, owner: Widget, changed: Callable[[], object]) -> None:
        self._changed = changed
        self._counts: FindingCounts = Counter()
        self._fetch = Fetch(owner, self._show)

    def load(self, conversation_ids: Collection[str]) -> None:
        self._fetch.start(lambda reader: finding_counts(reader, conversation_ids))

    def reload(self) -> None:
        self._fetch.again()

    def added_to(self, columns: Sequence[Column[Row]]) -> Sequence[Column[Row]]:
        """The count goes before the title, so that the other rows give up no room for it."""
        return [self._before(column) if column.field == "title" else column for column in columns]

    def _before(self, column: Column[Row]) -> Column[Row]:
        def cell(row: Row) -> Text:
            count = self._counts[row.conversation_id, row.turn_id if isinstance(row, TurnRow) else None]
            return Text.assemble(glyphs.findings(count), cast(Text, column.cell(row)))

        return replace(column, cell=cell)

    def _show(self, counts: FindingCounts) -> None:
        if counts != self._counts:
            self._counts = counts
            self._changed()
