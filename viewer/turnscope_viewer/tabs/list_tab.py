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
from turnscope_reader.queries.filters import SCORE, Filter
from turnscope_reader.queries.listing import ConversationRow, Listing, Order, StepSummary, TurnRow, step_summaries
from turnscope_reader.queries.lookups import Counts, why_empty
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import around_hit, label
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.browser import BROWSER_KEY, open_in_browser
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CopyText, ExportConversation, OpenConversation
from turnscope_viewer.rendering import welcome
from turnscope_viewer.tabs.finding_column import FindingColumn
from turnscope_viewer.tabs.running_rows import RunningRows
from turnscope_viewer.tabs.score_column import ScoreColumn
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.widgets.grid import Cell, Column, Grid
from turnscope_viewer.widgets.legend import Legend
from turnscope_viewer.widgets.marking import MARK_BINDINGS, MarkKeys, Subject

Row = TypeVar("Row", bound=ConversationRow | TurnRow)

_AGE_REFRESH_SECONDS = 30
_SCROLLING_PAUSE_SECONDS = 0.08
_TEXT_FIELDS = ("title", "agent_name", "model")
# The order in which `s` goes through them: the most useful first.
_SORTS = (
    "last_at",
    "cost_usd",
    SCORE,
    "duration_ms",
    "tokens",
    "error_count",
    "step_count",
    "turn_count",
    *_TEXT_FIELDS,
)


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
        self._scores = ScoreColumn[Row](self, self._show_columns)
        self._findings = FindingColumn[Row](self, self._show_columns)
        self._running_rows = RunningRows[Row](self, self._show_columns)
        self._columns: list[Column[Row]] = [
            Column("", self._status_cell, 2, field="error_count"),
            Column("When", _age, 10, field="last_at"),
            *own_columns,
            Column("Steps", self._steps_cell, 12, hide_below=108, field="step_count"),
            Column("Tokens", lambda row: formatting.count(row.tokens), 7, is_number=True, field="tokens"),
            Column(
                "Cost",
                lambda row: formatting.cost(row.cost_usd, row.unpriced_call_count),
                10,
                is_number=True,
                field="cost_usd",
            ),
            Column("Time", lambda row: formatting.duration(row.duration_ms), 6, is_number=True, field="duration_ms"),
        ]
        self.grid = Grid[Row](self._columns)
        self._legend = Legend()
        self._filter, self._order = Filter(), Order()
        self._shown: tuple[Filter, Order, Listing[Row]] | None = None
        self._counts: Counts | None = None
        self._steps: dict[str, Sequence[StepSummary]] = {}
        self._steps_loaded_for: set[str] = set()
        self._opens_when_loaded = False
        self._fetch = Fetch(self, self._show)
        self._fetch_steps = Fetch(self, self._show_steps)
        self._reason: str | None = None
        self._fetch_reason = Fetch(self, self._show_reason)

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[Row]:
        raise NotImplementedError

    def location(self, row: Row) -> Location:
        raise NotImplementedError

    def total(self, counts: Counts) -> int:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._legend

    def on_mount(self) -> None:
        self.set_interval(_AGE_REFRESH_SECONDS, self.grid.redraw)
        self._pause = self.set_interval(_SCROLLING_PAUSE_SECONDS, self._load_steps, pause=True)
        self.watch(self.app, "connection", self._update_placeholder)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._update_placeholder())
        self.watch(self.app, "is_following", self._follow)
        self.watch(self.app, "marks", self._show_marks, init=False)

    @property
    def count_text(self) -> str:
        if self._shown is None:
            return ""
        count = len(self.grid.rows)
        if self._shown[0] and self._counts:
            return f"{count:,} of {formatting.plural(self.total(self._counts), self.NOUN)}"
        return formatting.plural(count, self.NOUN)

    def apply(self, filter: Filter) -> None:
        self._filter, order, self._opens_when_loaded = filter, self._order, False
        self._fetch.start(lambda reader: (filter, order, self.load(reader, filter, order)))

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
        if not ((row := self.grid.current) and self._shown and self._shown[:2] == (self._filter, self._order)):
            return None
        return Subject(self._place(row), f"This {self.NOUN}")

    def marked(self, subject: Subject, label: Label) -> None:
        self.grid.action_move(1)

    def action_sort(self) -> None:
        fields = [field for field in _SORTS if any(column.field == field for column in self.grid.columns)]
        self._sort_by(fields[(fields.index(self._order.field) + 1) % len(fields)])

    def action_reverse(self) -> None:
        self._sort_by(self._order.field)

    def action_error(self, step: int) -> None:
        self._scores.with_failed_checks(self.ID_FIELD, lambda ids: self._go_to_error(step, ids))

    def _go_to_error(self, step: int, failed_checks: set[str]) -> None:
        if self._shown and (index := self._shown[2].next_failure(self.grid.cursor, step, failed_checks)) is not None:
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
        self._opens_when_loaded = self._shown is not None and self._shown[:2] != (self._filter, self._order)
        if (row := self.grid.current) and not self._opens_when_loaded:
            self.post_message(OpenConversation(self.location(row), self._filter.terms))

    @on(Grid.Scrolled)
    def _restart_scroll_timer(self) -> None:
        self._pause.reset()

    def _sort_by(self, field: str) -> None:
        is_same = field == self._order.field
        self._order = Order(field, not self._order.is_descending if is_same else field not in (SCORE, *_TEXT_FIELDS))
        self.apply(self._filter)

    def _show(self, loaded: tuple[Filter, Order, Listing[Row]]) -> None:
        before, self._shown = self._shown, loaded
        if loaded == before:
            # A score changes no row of the list.
            self._scores.reload()
            self._findings.reload()
            self._running_rows.reload()
            return
        filter, _, listing = loaded
        cursor = None
        if before and before[:2] == loaded[:2] and (row := self.grid.current):
            cursor = listing.index_of(self.ID_FIELD, getattr(row, self.ID_FIELD))
            cursor = self.grid.cursor if cursor is None else cursor
        self._show_columns()
        self.grid.pattern, self.grid.note = filter.pattern, self._snippet if filter.terms else None
        self.grid.show(listing, cursor)
        self._legend.display = len(listing) > 0
        self._follow()
        if before is None or bool(len(before[2])) != bool(len(listing)):
            self.refresh_bindings()
        self._steps_loaded_for.clear()
        self._load_steps()
        self._show_reason(None)
        if not len(listing):
            self._fetch_reason.start(lambda reader: why_empty(reader, filter))
        self.post_message(self.Loaded())
        if self._opens_when_loaded:
            self._open()

    def _show_columns(self) -> None:
        order = self._shown[1] if self._shown else self._order
        arrow = "▼" if order.is_descending else "▲"
        self.grid.columns = [
            replace(column, title=Text(f"{column.title}{arrow}", "key")) if column.field == order.field else column
            for column in self._scores.added_to(self._findings.added_to(self._running_rows.added_to(self._columns)))
        ]
        self.grid.redraw()

    def _follow(self) -> None:
        if self.app.is_following and self._shown:
            self.grid.move_to(self._shown[2].newest())

    def _show_reason(self, reason: str | None) -> None:
        self._reason = reason
        self._update_placeholder()

    def _update_placeholder(self) -> None:
        if self._shown and not len(self.grid.rows):
            endpoints, console = self.app.connection.endpoints, self.grid.canvas.console
            mismatch = (self._reason or f"No {self.NOUN} matches.") if self._shown[0] else None
            placeholder = welcome.nothing_here(mismatch, self._counts, endpoints, console)
            if placeholder != self.grid.placeholder:
                self.grid.placeholder = placeholder
                self.grid.redraw()

    def _load_steps(self) -> None:
        """Steps are read only for the rows on screen."""
        self._pause.pause()
        wanted = {self.grid.rows[index].conversation_id for index in self.grid.in_view}
        if not wanted <= self._steps_loaded_for:
            self._fetch_steps.start(lambda reader: step_summaries(reader, wanted))
            self._scores.load(wanted, self._filter)
            self._findings.load(wanted)
            self._running_rows.load([self.grid.rows[index] for index in self.grid.in_view])

    def _show_steps(self, steps: dict[str, Sequence[StepSummary]]) -> None:
        self._steps, self._steps_loaded_for = steps, set(steps)
        self.grid.redraw()

    def _show_marks(self, before: Marks, marks: Marks) -> None:
        changed = {each.place.conversation_id for each in set(before.stored) ^ set(marks.stored)}
        self.grid.redraw_where(lambda row: row.conversation_id in changed)

    def _place(self, row: Row) -> Location:
        return self.location(row) if isinstance(row, TurnRow) else Location(row.conversation_id)

    def _status_cell(self, row: Row) -> Text:
        marks, place = self.app.marks, self._place(row)
        mark = glyphs.mark(verdict) if (verdict := marks.label_of(place)) or marks.at(place) else ""
        return Text.assemble(self._scores.status(row), mark)

    def _steps_cell(self, row: Row) -> Cell:
        steps = self._steps.get(row.conversation_id, ())
        if isinstance(row, TurnRow):
            steps = [step for step in steps if step.turn_id == row.turn_id]
        return lambda width: glyphs.steps(steps, width)

    def _snippet(self, row: Row) -> Text:
        return Text.assemble(" " * 16, label(around_hit(row.snippet or "", self.grid.pattern, 24), "muted"))


def _age(row: ConversationRow | TurnRow) -> Text:
    return Text(formatting.age(row.last_at), "muted")
