"""Loads the conversations around a list's cursor, so that they open at once."""

from collections.abc import Iterator
from itertools import accumulate

from textual.widget import Widget

from turnscope_reader.queries.listing import ConversationRow
from turnscope_reader.transcript.sliding_window import load_short
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import Ready
from turnscope_viewer.widgets.grid import Grid

# Several cost about as much as one, so once a near row is missing, the far ones are read with it.
_NEAR_ROWS, _FAR_ROWS = 2, 5
# Building more would make the next keystroke wait.
_MOST_STEPS = 400


class ReadAhead:
    """A transcript is kept until its row changes or the cursor has left it behind."""

    def __init__(self, owner: Widget, grid: Grid[ConversationRow]) -> None:
        self._grid = grid
        self._ready: dict[ConversationRow, Ready | None] = {}
        self._fetch = Fetch(owner, self._keep, fail=lambda _: None)

    def get(self, row: ConversationRow) -> Ready | None:
        return self._ready.get(row)

    def load(self, source: Reader, revision: str | None) -> None:
        if all(row in self._ready for row in self._around(_NEAR_ROWS)):
            return
        missing = [row for row in self._around(_FAR_ROWS) if row not in self._ready]
        totals = accumulate(row.step_count for row in missing)
        rows = [row for row, total in zip(missing, totals, strict=True) if total <= _MOST_STEPS]

        def load(reader: Reader) -> dict[ConversationRow, Ready | None]:
            transcripts = load_short(reader, [row.conversation_id for row in rows])
            found = {each.conversation.conversation_id: Ready(each, source, revision) for each in transcripts}
            return {row: found.get(row.conversation_id) for row in rows}

        self._fetch.start(load)

    def _keep(self, loaded: dict[ConversationRow, Ready | None]) -> None:
        both = self._ready | loaded
        self._ready = {row: both[row] for row in self._around(2 * _FAR_ROWS) if row in both}

    def _around(self, reach: int) -> Iterator[ConversationRow]:
        """The nearest first, without those that are too long."""
        rows, cursor = self._grid.rows, self._grid.cursor
        indexes = range(max(0, cursor - reach), min(len(rows), cursor + reach + 1))
        nearest = (rows[index] for index in sorted(indexes, key=lambda index: (abs(index - cursor), -index)))
        return (row for row in nearest if max(row.step_count, row.turn_count) <= _MOST_STEPS)
