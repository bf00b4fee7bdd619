"""What the lists of conversations and of turns have in common."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from turnscope_reader import formatting
from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Label
from turnscope_reader.marks.reading import Marks
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import ConversationRow, Listing, Order, TurnRow, newest_part
from turnscope_reader.queries.lookups import Counts
from turnscope_reader.queries.refreshing import Listed, refreshed
from turnscope_reader.terminal.canvas import around_hit, label
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.browser import BROWSER_KEY, open_in_browser
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CopyText, ExportConversation, OpenConversation, Ready
from turnscope_viewer.rendering import welcome
from turnscope_viewer.tabs.list_columns import ListColumns, place_of, sorted_by
from turnscope_viewer.tabs.list_placeholder import ListPlaceholder
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Column, Grid
from turnscope_viewer.widgets.legend import Legend
from turnscope_viewer.widgets.marking import MARK_BINDINGS, MarkKeys, Subject

Row = TypeVar("Row", bound=ConversationRow | TurnRow)

_AGE_REFRESH_SECONDS = 30
_SCROLLING_PAUSE_SECONDS = 0.08


class ListTab(Tab, MarkKeys, Generic[Row]):
    NOUN: ClassVar[str]
    ID_FIELD: ClassVar[str]
    BINDINGS: ClassVar[list[BindingType]] = [
        *MARK_BINDINGS,
        Binding("s", "sort", "Sort", tooltip="Sort by the next column", id="sort"),
        Binding("S", "reverse", "Reverse the order", show=False, id="reverse"),
        Binding("e", "error(1)", "Error", tooltip="Go to the next row with an error", id="next-error"),
        Binding("E", "error(-1)", "Previous error", show=False, id="previous-error"),
        Binding("y", "copy", "Copy the id", show=False, id="copy"),
        Binding("x", "export", "Export the conversation to a file", show=False, id="export"),
        BROWSER_KEY,
    ]

    def __init__(self, own_columns: Sequence[Column[Row]]) -> None:
        super().__init__()
        self._columns = ListColumns(self, own_columns)
        self.grid = self._columns.grid
        self._legend = Legend()
        self._filter, self._order = Filter(), Order()
        self._shown: Listed[Row] | None = None
        self._counts: Counts | None = None
        self._opens_when_loaded = False
        self._fetch = Fetch(self, self._show, may_lag=True)
        self._placeholder = ListPlaceholder(self, self.grid, self.NOUN)

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[Row]:
        raise NotImplementedError

    def location(self, row: Row) -> Location:
        raise NotImplementedError

    def total(self, counts: Counts) -> int:
        raise NotImplementedError

    def ready(self, row: Row) -> Ready | None:
        return None

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._legend

    def on_mount(self) -> None:
        self.set_interval(_AGE_REFRESH_SECONDS, self.grid.redraw)
        self._pause = self.set_interval(_SCROLLING_PAUSE_SECONDS, self._load_details, pause=True)
        self.watch(self.app, "connection", self._update_placeholder)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._update_placeholder())
        self.watch(self.app, "is_following", self._follow)
        self.watch(self.app, "marks", self._show_marks, init=False)

    @property
    def is_partial(self) -> bool:
        """It shows the first hits of a search that is still running."""
        return self._shown is not None and self._shown.filter.searched_from is not None

    @property
    def count_text(self) -> str:
        if self._shown is None:
            return ""
        count = len(self.grid.rows)
        if self.is_partial:
            return f"{count:,} so far…"
        if self._shown.filter and self._counts:
            return f"{count:,} of {formatting.plural(self.total(self._counts), self.NOUN)}"
        return formatting.plural(count, self.NOUN)

    def apply(self, filter: Filter) -> None:
        self._filter, order, self._opens_when_loaded = filter, self._order, False
        self._start(filter, order, may_be_partial=order == Order() and not self._is_current)

    def reload(self) -> None:
        self._fetch.again()

    def show_counts(self, counts: Counts | None) -> None:
        self._counts = counts
        self._update_placeholder()

    def take_focus(self) -> None:
        self.screen.set_focus(self.grid)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action in ("copy", "undo_mark") or self._shown is None or len(self.grid.rows) > 0

    def subject(self) -> Subject | None:
        """None while a new filter loads, when the cursor is on a row that is about to go."""
        if not ((row := self.grid.current) and self._is_current):
            return None
        return Subject(place_of(row), f"This {self.NOUN}")

    def marked(self, subject: Subject, label: Label) -> None:
        self.grid.action_move(1)

    def action_sort(self) -> None:
        self._sort_by(self._columns.next_sort(self._order))

    def action_reverse(self) -> None:
        self._sort_by(self._order.field)

    def action_error(self, step: int) -> None:
        self._columns.scores.with_failed_checks(self.ID_FIELD, lambda ids: self._go_to_error(step, ids))

    def _go_to_error(self, step: int, failed_checks: set[str]) -> None:
        if self._shown and (index := self._shown.rows.next_failure(self.grid.cursor, step, failed_checks)) is not None:
            self.grid.move_to(index)
        else:
            self.notify("Nothing in this list failed.")

    def action_copy(self) -> None:
        if row := self.grid.current:
            self.post_message(CopyText(f"{self.NOUN} id", getattr(row, self.ID_FIELD)))
        elif endpoints := self.app.connection.endpoints:
            self.post_message(CopyText("example", welcome.example(endpoints)))

    def action_export(self) -> None:
        if row := self.grid.current:
            self.post_message(ExportConversation(row.conversation_id))

    def action_browser(self) -> None:
        if row := self.grid.current:
            open_in_browser(self, lambda reader: export_conversation(reader, row.conversation_id, ExportFormat.HTML))

    @on(Grid.TitleClicked)
    def _title_clicked(self, event: Grid.TitleClicked) -> None:
        self._sort_by(event.field)

    @on(Grid.Chosen)
    def _open(self) -> None:
        # Enter, straight after a search, means its first hit.
        self._opens_when_loaded = self._shown is not None and not self._is_current
        if (row := self.grid.current) and not self._opens_when_loaded:
            self.post_message(OpenConversation(self.location(row), self._filter.terms, ready=self.ready(row)))

    @on(Grid.Scrolled)
    def _restart_scroll_timer(self) -> None:
        self._pause.reset()

    def _sort_by(self, field: str) -> None:
        self._order = sorted_by(field, self._order)
        self.apply(self._filter)

    @property
    def _is_current(self) -> bool:
        return self._shown is not None and _asked(self._shown) == (self._filter, self._order)

    def _start(self, filter: Filter, order: Order, *, may_be_partial: bool = False) -> None:
        def load(reader: Reader) -> Listed[Row]:
            chosen = newest_part(reader, filter) if may_be_partial else filter
            return refreshed(reader, self.load, chosen, order, self._shown)

        self._fetch.start(load)

    def _show(self, loaded: Listed[Row]) -> None:
        filter, order, listing = loaded.filter, loaded.order, loaded.rows
        if filter.searched_from:
            self._start(*_asked(loaded))
            if not len(listing):
                return
        is_at_first_hit = self.is_partial and not self.grid.cursor
        before, self._shown = self._shown, loaded
        if before and (before.filter, before.order, before.rows) == (filter, order, listing):
            # A score changes no row of the list.
            self._columns.load_details(has_data_changed=True)
            return
        cursor, is_same_list = None, before is not None and _asked(before) == _asked(loaded)
        if is_same_list and not is_at_first_hit and (row := self.grid.current):
            cursor = listing.index_of(self.ID_FIELD, getattr(row, self.ID_FIELD))
            cursor = self.grid.cursor if cursor is None else cursor
        self._columns.show(filter, order)
        self.grid.pattern, self.grid.note = filter.pattern, self._snippet if filter.terms else None
        self.grid.show(listing, cursor)
        self._legend.display = len(listing) > 0
        self._follow()
        if before is None or bool(len(before.rows)) != bool(len(listing)):
            self.refresh_bindings()
        # They would take time from the rest of the search.
        if not self.is_partial:
            self._columns.load_details(has_data_changed=True, is_same_list=is_same_list)
        self._placeholder.show(filter, self._counts)
        self.post_message(self.Loaded())
        if self._opens_when_loaded:
            self._open()

    def _follow(self) -> None:
        if self.app.is_following and self._shown:
            self.grid.move_to(self._shown.rows.newest())

    def _update_placeholder(self) -> None:
        self._placeholder.update(self._counts)

    def _load_details(self) -> None:
        self._pause.pause()
        self._columns.load_details()

    def _show_marks(self, before: Marks, marks: Marks) -> None:
        changed = {each.place.conversation_id for each in set(before.stored) ^ set(marks.stored)}
        self.grid.redraw_where(lambda row: row.conversation_id in changed)

    def _snippet(self, row: Row) -> Text:
        return Text.assemble(" " * 16, label(around_hit(row.snippet or "", self.grid.pattern, 24), "muted"))


def _asked(loaded: Listed[Row]) -> tuple[Filter, Order]:
    return replace(loaded.filter, searched_from=None), loaded.order
