"""The viewer: which database it shows, and the ways from one screen to another."""

import asyncio
import gc
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from platformdirs import user_data_path
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from turnscope_reader.exports import Export, ExportFormat, export_conversation, export_dataset, format_of
from turnscope_reader.formatting import plural
from turnscope_reader.marks.reading import Marks
from turnscope_reader.marks.writing import Write
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.errors import UnavailableError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import printable
from turnscope_viewer.live.marker import Marker
from turnscope_viewer.live.state import AppState
from turnscope_viewer.live.watcher import Connection, ConnectionChanged, Watcher, poll
from turnscope_viewer.messages import (
    CompareExperiments,
    CompareTurn,
    CopyText,
    ExportCases,
    ExportConversation,
    OpenConversation,
    OpenRow,
    SaveFile,
    ShowError,
)
from turnscope_viewer.preferences import Preferences
from turnscope_viewer.screens.base import LiveScreen
from turnscope_viewer.screens.comparison import ComparisonScreen
from turnscope_viewer.screens.conversation import ConversationScreen
from turnscope_viewer.screens.experiment import ExperimentScreen
from turnscope_viewer.screens.help import HelpScreen
from turnscope_viewer.screens.main import TABS, MainScreen
from turnscope_viewer.screens.row import RowScreen
from turnscope_viewer.screens.save import SaveScreen
from turnscope_viewer.theme import DARK, LIGHT

_MOST_NOTES = 5


class TurnscopeApp(AppState):
    TITLE = "turnscope"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-medium"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(i + 1), f"tab({i})", f"Go to {tab.TITLE}", show=False, priority=True)
            for i, tab in enumerate(TABS)
        ),
        Binding("F", "follow", "Follow new data", show=False, id="follow"),
        Binding("T", "light_or_dark", "Switch between light and dark", show=False, id="light-or-dark"),
        Binding("question_mark", "help", "Help", id="help"),
        Binding("q,ctrl+c", "quit", "Quit", id="quit"),
    ]

    def __init__(
        self,
        reader: Reader,
        open_samples: Callable[[], AbstractContextManager[Reader]],
        write: Write,
        preferences: Path | None = None,
    ) -> None:
        path = preferences or user_data_path("turnscope", appauthor=False) / "viewer.json"
        super().__init__(reader, Preferences(path))
        self.animation_level = "none"
        self._open_samples = open_samples
        self._write = write
        self.marker = self.own_marker = self._marker_for(reader)
        self._samples: Reader | None = None
        self._resources = ExitStack()
        self._main = MainScreen()
        self._watcher: Watcher | None = None
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self.preferences.theme if self.preferences.theme in self.available_themes else DARK.name

    async def on_mount(self) -> None:
        # Every repaint makes thousands of short-lived objects. At Python's default of 700, scrolling set off a full
        # collection, of over 100 ms, every second.
        gc.set_threshold(50_000, 20, 20)
        self.watch(self, "theme", self.preferences.remember_theme, init=False)
        await self._read_from(self.reader)
        await self.push_screen(self._main)

    def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()
        self._resources.close()

    def on_connection_changed(self, event: ConnectionChanged) -> None:
        if event.reader is not self.reader:
            return
        before, connection = self.connection, event.connection
        if connection.failure and not before.failure:
            self._warn(connection.failure, "Lost the receiver")
        elif before.endpoints and not connection.endpoints:
            self._warn("What it stored is still here. New data will appear when it is back.", "The receiver stopped")
        elif connection.endpoints and self.had_receiver and not before.endpoints:
            self.notify("The receiver is back.")
        self.had_receiver |= connection.endpoints is not None
        self.connection = connection
        if not connection.failure:
            self.marker.reload(connection.revision)
        for screen in self.screen_stack:
            if isinstance(screen, LiveScreen) and not connection.failure:
                screen.data_changed()

    def on_open_conversation(self, event: OpenConversation) -> None:
        ready = event.ready if event.ready and event.ready.reader is self.reader else None
        self.push_screen(ConversationScreen(event.location, event.terms, event.key, ready))

    def on_open_row(self, event: OpenRow) -> None:
        self.push_screen(RowScreen(event.number, event.cells))

    def on_save_file(self, event: SaveFile) -> None:
        self.push_screen(SaveScreen(event.title, event.name, event.content, event.hint))

    def on_compare_turn(self, event: CompareTurn) -> None:
        first = self.turn_to_compare
        self.turn_to_compare = None if first else event.location
        if first is None:
            self.notify("Press d on any other turn to compare the two.", title="Turn picked")
        elif first != event.location:
            self.clear_notifications()
            self.push_screen(ComparisonScreen(first, event.location))

    def on_compare_experiments(self, event: CompareExperiments) -> None:
        self.push_screen(ExperimentScreen(event.baseline_id, event.experiment_id))

    def on_copy_text(self, event: CopyText) -> None:
        what, text = event.what, event.text
        if text:
            self.copy_to_clipboard(text)
        done = f"Copied the {what}, {plural(len(text), 'character')}." if text else "There is no text to copy."
        self.notify(printable(" ".join([done, *event.notes])), markup=False)

    def on_export_conversation(self, event: ExportConversation) -> None:
        conversation_id = event.conversation_id

        def content(reader: Reader, path: Path) -> bytes:
            if (format := format_of(path.name)) is None and path.suffix.lower() != ".jsonl":
                self.notify("That name suggests no format, so the file holds OTLP.", severity="warning")
            return self._noted(export_conversation(reader, conversation_id, format or ExportFormat.OTLP))

        hint = "`turnscope import` reads this back. Or end it in .html, .md, .json, .openai.jsonl or .messages.json."
        self.push_screen(SaveScreen("Export the conversation", f"{conversation_id}.otlp.jsonl", content, hint))

    def on_export_cases(self, event: ExportCases) -> None:
        def content(reader: Reader, path: Path) -> bytes:
            format = ExportFormat.CASES if path.suffix.lower() == ".jsonl" else ExportFormat.PYDANTIC_EVALS
            return self._noted(export_dataset(reader, event.filter, format))

        hint = "One case a line. Or end the name in .json or .yaml, for pydantic-evals."
        self.push_screen(SaveScreen("Export these turns as a data set", "turns.cases.jsonl", content, hint))

    def on_show_error(self, event: ShowError) -> None:
        error = event.error
        if not (isinstance(error, UnavailableError) and self.connection.failure):
            self.notify(printable(str(error)[:500]), title=error.title, severity="error", markup=False)

    async def action_tab(self, index: int) -> None:
        while self.screen is not self._main:
            await self.pop_screen()
        await self._main.show_tab(index)

    def action_follow(self) -> None:
        self.is_following = not self.is_following

    def action_light_or_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        self.push_screen(HelpScreen())

    async def action_samples(self) -> None:
        """The samples have a database of their own, so they never mix with the user's."""
        if self._samples is None:
            self._samples = await asyncio.to_thread(lambda: self._resources.enter_context(self._open_samples()))
        await self._read_from(self.own_reader if self.shows_samples else self._samples)
        self._main.data_changed()
        self.clear_notifications()
        if self.shows_samples:
            self.notify("Press o again to go back to your own data.", title="Sample conversations")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every named key that works here and now."""
        offered = {active.binding.action: active for active in screen.active_bindings.values() if active.enabled}
        for node, binding, _, _ in offered.values():
            if binding.action.startswith("tab(") or (binding.id and not binding.action.startswith(("move", "page"))):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(
                    binding.tooltip or binding.description, f"Key: {self.get_key_display(binding)}", run
                )
        yield SystemCommand("Choose a theme", "", self.search_themes)

    async def _read_from(self, reader: Reader) -> None:
        if self._watcher:
            self._watcher.stop()
        connection = await asyncio.to_thread(poll, reader, Connection())
        self.reader, self.had_receiver = reader, connection.endpoints is not None
        self.turn_to_compare, self.connection = None, connection
        self._watcher = Watcher(reader, connection, self.post_message)
        self.marker, self.marks = self._marker_for(reader) if self.shows_samples else self.own_marker, Marks()
        self.marker.reload()

    def _marker_for(self, reader: Reader) -> Marker:
        def show(marks: Marks, are_new: bool) -> None:
            if reader is self.reader and self.is_running:
                self.marks = marks
                # A transcript reads its marks from the database, and the watcher would take a moment to notice.
                for screen in self.screen_stack if are_new else ():
                    if isinstance(screen, ConversationScreen):
                        screen.data_changed()

        return Marker(self, reader, self._write, show)

    def _fatal_error(self) -> None:
        """In place of Textual's traceback, which would print conversations among its local variables."""
        self.panic(label(f"The viewer stopped on a bug; the database is unharmed. {self._exception!r}"))

    def _noted(self, exported: Export) -> bytes:
        for note in exported.notes[-_MOST_NOTES:]:
            self.notify(printable(note), severity="warning", markup=False)
        return exported.content

    def _warn(self, message: str, title: str) -> None:
        self.notify(printable(message), title=title, severity="warning", markup=False)
