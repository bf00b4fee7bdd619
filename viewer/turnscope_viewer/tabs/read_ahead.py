"""Loads the conversations around a list's cursor, one at a time, so that they open at once."""

from turnscope_reader.queries.listing import ConversationRow
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.sliding_window import load_around
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import Ready
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Grid

# From the cursor, the likeliest to be opened first.
_OFFSETS = (0, 1, 2, -1)
_ROWS_KEPT = 10
# Building a longer transcript would make the next keystroke wait.
_MOST_STEPS = 300


class ReadAhead:
    """A transcript is kept until its row changes or newer ones take its place."""

    def __init__(self, owner: Tab, grid: Grid[ConversationRow]) -> None:
        self._owner, self._grid = owner, grid
        self._ready: dict[ConversationRow, Ready] = {}
        self._fetch = Fetch(owner, self._keep, fail=lambda _: None, may_lag=True)

    def get(self, row: ConversationRow) -> Ready | None:
        ready = self._ready.get(row)
        return ready if ready and not ready.transcript.is_partial else None

    def load(self) -> None:
        if self._owner.screen.is_active and not self._fetch.is_running:
            self._load_next()

    def stop(self) -> None:
        self._fetch.cancel()

    def _load_next(self) -> None:
        rows, cursor, app = self._grid.rows, self._grid.cursor, self._owner.app
        near = (rows[cursor + offset] for offset in _OFFSETS if 0 <= cursor + offset < len(rows))
        if not (row := next((row for row in near if row.step_count <= _MOST_STEPS and row not in self._ready), None)):
            return
        source, revision = app.reader, app.connection.revision

        def load(reader: Reader) -> tuple[ConversationRow, Ready]:
            return row, Ready(load_around(reader, row.conversation_id, Window(1)), source, revision)

        self._fetch.start(load)

    def _keep(self, loaded: tuple[ConversationRow, Ready]) -> None:
        self._ready = dict([*self._ready.items(), loaded][-_ROWS_KEPT:])
        # Under steady traffic the rows move, and this would never end.
        if self._owner.screen.is_active and loaded[1].revision == self._owner.app.connection.revision:
            self._load_next()
