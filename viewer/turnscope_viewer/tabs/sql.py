"""An editor for SQL, with its result."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Tree

from turnscope_reader import formatting
from turnscope_reader.ids import Location, locate
from turnscope_reader.queries.error_position import error_offsets
from turnscope_reader.queries.examples import EXAMPLES
from turnscope_reader.tabular import Format, formatted
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.errors import InvalidInputError, TurnscopeError
from turnscope_schemas.text import printable
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import OpenConversation, OpenRow, SaveFile
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.caption import Caption
from turnscope_viewer.widgets.result_grid import ResultGrid
from turnscope_viewer.widgets.sql_editor import SqlEditor
from turnscope_viewer.widgets.sql_library import LibraryItem, SqlLibrary

if TYPE_CHECKING:
    import pyarrow as pa

_FORMATS = {
    ".csv": Format.CSV,
    ".json": Format.JSON,
    ".md": Format.MARKDOWN,
    ".parquet": Format.PARQUET,
    ".txt": Format.TABLE,
}
_FORMAT_HINT = f"The name's ending sets the format: {' '.join(_FORMATS)}"


class SqlTab(Tab):
    TITLE = "SQL"
    IS_FILTERED = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r,f5,ctrl+enter,ctrl+j", "run", "Run", tooltip="Run the query, or the selection", id="run"),
        Binding("escape", "cancel", "Cancel", tooltip="Stop the query", id="cancel"),
        Binding("escape", "leave", "Leave the editor", id="leave-editor"),
        Binding("ctrl+s", "save", "Save", tooltip="Save the result to a file", id="save-result"),
        Binding("v", "view_row", "Whole row", id="view-row"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._library = SqlLibrary()
        self._editor = SqlEditor(next(iter(EXAMPLES.values())))
        self._status = Caption(id="status")
        self._results = ResultGrid()
        self._query, self._started = "", 0.0
        self._error_text = ""
        self._is_busy = False
        self._fetch = Fetch(self, self._show, self._fail)
        self._fetch_location = Fetch(self, self._open_located)

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="workbench"):
                yield self._editor
                yield self._status
                yield self._results
            yield self._library

    def on_mount(self) -> None:
        self._library.show_history(self.app.preferences.queries)
        self._results.placeholder = Text.assemble(("ctrl+r", "key"), (" runs the query", "muted"))

    def take_focus(self) -> None:
        self.screen.set_focus(self._editor)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return {
            "cancel": self._is_busy,
            "leave": self._editor.has_focus,
            "save": self._results.table is not None,
            "view_row": self._results.has_focus,
        }.get(action, True)

    def action_run(self) -> None:
        selected = self._editor.selected_text
        # A failed query leaves the cause of its error selected. That selection is not meant to be run.
        self._query = query = selected if selected.strip() and selected != self._error_text else self._editor.text
        self._started = time.monotonic()
        self._set_status(Text.assemble(("Running…  ", "warning"), ("esc", "key"), (" cancels", "muted")), is_busy=True)
        self._fetch.start(lambda reader: reader.sql(query))

    def action_cancel(self) -> None:
        self._fetch.cancel()
        self._set_status(Text("Cancelled.", "warning"))

    def action_leave(self) -> None:
        self.screen.set_focus(self._results if len(self._results.rows) else self._library)

    def action_save(self) -> None:
        if (table := self._results.table) is not None:
            save = SaveFile("Save the result", "result.csv", lambda _, path: _file(table, path), _FORMAT_HINT)
            self.post_message(save)

    def action_view_row(self) -> None:
        if cells := self._results.current_cells():
            self.post_message(OpenRow(self._results.cursor + 1, cells))

    @on(ResultGrid.Chosen)
    def _open(self) -> None:
        cells = {name: value for name, value in self._results.current_cells() if isinstance(value, str)}
        if "conversation_id" in cells:
            self.post_message(OpenConversation(Location(cells["conversation_id"], cells.get("turn_id"))))
        elif identifier := cells.get("turn_id") or cells.get("trace_id"):
            self._fetch_location.start(lambda reader: locate(reader, identifier))
        else:
            self.action_view_row()

    def _open_located(self, found: Location | None) -> None:
        if found:
            self.post_message(OpenConversation(found))
        else:
            self.action_view_row()

    @on(Tree.NodeHighlighted)
    def _explain(self, event: Tree.NodeHighlighted[LibraryItem]) -> None:
        if event.node.data and self._library.has_focus and not self._is_busy:
            self._status.show(label(event.node.data.meaning.replace("`", ""), "muted"))

    @on(Tree.NodeSelected)
    def _use_item(self, event: Tree.NodeSelected[LibraryItem]) -> None:
        if (item := event.node.data) and item.is_query:
            self._editor.replace(item.sql, (0, 0), self._editor.document.end, maintain_selection_offset=False)
            self.action_run()
        elif item and item.sql:
            self._editor.insert(item.sql)
            self.take_focus()

    def _show(self, table: pa.Table) -> None:
        took = formatting.duration((time.monotonic() - self._started) * 1000)
        opens = len(table) and {"conversation_id", "turn_id", "trace_id"} & set(table.column_names)
        status = formatting.dotted(
            f"{formatting.plural(len(table), 'row')} in {took}", "enter opens one" if opens else ""
        )
        self._results.show_table(table, Text("No rows.", "muted"))
        self._set_status(Text(status, "muted"))
        self.app.preferences.remember_query(self._query)
        self._library.show_history(self.app.preferences.queries)

    def _fail(self, error: TurnscopeError) -> None:
        self._results.show_table(None, Text(printable(str(error)[:2000]), "error"))
        start, cause = self._editor.text.find(self._query), error_offsets(self._query, str(error))
        where = ""
        if cause and start >= 0:
            self._editor.select_offsets(start + cause[0], start + cause[1])
            self._error_text = self._editor.selected_text
            where = "at line {}, column {}".format(*(number + 1 for number in self._editor.selection.start))
        self._set_status(Text(f"✗ {error.title} {where}", "error"))

    def _set_status(self, status: Text, *, is_busy: bool = False) -> None:
        self._is_busy = is_busy
        self._status.show(status)
        self.refresh_bindings()


def _file(table: pa.Table, path: Path) -> bytes:
    if path.suffix.lower() not in _FORMATS:
        raise InvalidInputError(_FORMAT_HINT)
    return formatted(table, _FORMATS[path.suffix.lower()])
