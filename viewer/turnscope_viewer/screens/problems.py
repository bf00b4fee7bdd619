"""Spans that are stored but could not be read as conversations."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult

from turnscope_reader.formatting import short_id
from turnscope_reader.queries.lookups import Problem, problems
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering import content
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.screens.raw import RawScreen
from turnscope_viewer.widgets.document import Document
from turnscope_viewer.widgets.grid import Column, Grid


class ProblemsScreen(InnerScreen):
    def __init__(self) -> None:
        super().__init__()
        self._grid = Grid[Problem](
            [
                Column("Trace", lambda row: short_id(row.trace_id), 9),
                Column("Span", lambda row: row.span_id or "all", 16),
                Column("Problem", lambda row: row.problem, 20, grows=1),
            ]
        )
        self._grid.placeholder = Text("Everything that arrived could be read.", "muted")
        self._fetch = Fetch(self, self._show)

    def compose_body(self) -> ComposeResult:
        yield self._grid
        yield Document()

    def on_mount(self) -> None:
        self.top_bar.show("Problems", "stored, but not readable as conversations")
        self._fetch.start(problems)

    def reload(self) -> None:
        self._fetch.again()

    def _show(self, rows: list[Problem]) -> None:
        if rows != self._grid.rows:
            self._grid.show(rows, self._grid.cursor)
            self._explain()

    @on(Grid.Moved)
    def _explain(self) -> None:
        if row := self._grid.current:
            ids = content.fields({"Trace": row.trace_id, "Span": row.span_id})
            self.query_one(Document).show([*content.plain(row.problem, "warning"), ids])

    @on(Grid.Chosen)
    def _open(self) -> None:
        if (row := self._grid.current) and row.span_id:
            self.app.push_screen(RawScreen(row.trace_id, row.span_id))
