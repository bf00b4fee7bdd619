"""What an empty list says."""

from typing import Any

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.lookups import Counts, why_empty
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering import welcome
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Grid


class ListPlaceholder:
    def __init__(self, owner: Tab, grid: Grid[Any], noun: str) -> None:
        self._owner, self._grid, self._noun = owner, grid, noun
        self._filter: Filter | None = None
        self._counts: Counts | None = None
        self._reason: str | None = None
        self._fetch = Fetch(owner, self._show_reason)

    def show(self, filter: Filter, counts: Counts | None) -> None:
        """The grid has been given the rows that pass this filter."""
        self._filter, self._reason = filter, None
        self.update(counts)
        if not len(self._grid.rows):
            self._fetch.start(lambda reader: why_empty(reader, filter))

    def update(self, counts: Counts | None) -> None:
        self._counts, grid = counts, self._grid
        if self._filter is not None and not len(grid.rows):
            mismatch = (self._reason or f"No {self._noun} matches.") if self._filter else None
            placeholder = welcome.nothing_here(
                mismatch, counts, self._owner.app.connection.endpoints, grid.canvas.console
            )
            if placeholder != grid.placeholder:
                grid.placeholder = placeholder
                grid.redraw()

    def _show_reason(self, reason: str | None) -> None:
        self._reason = reason
        self.update(self._counts)
