"""The viewer: which database it shows, and the ways from one screen to another."""

import asyncio
import gc
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from platformdirs import user_data_path
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.reactive import var
from textual.screen import Screen

from turnscope_reader.exports import ExportFormat, export_conversation, format_of
from turnscope_reader.formatting import plural
from turnscope_reader.ids import Location, locate
from turnscope_reader.terminal.canvas import label
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.errors import TurnscopeError, UnavailableError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import printable
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.live.watcher import Link, LinkChanged, Watcher, poll
from turnscope_viewer.preferences import Preferences
from turnscope_viewer.screens.base import LiveScreen
from turnscope_viewer.screens.comparison import ComparisonScreen
from turnscope_viewer.screens.conversation import ConversationScreen
from turnscope_viewer.screens.help import HelpScreen
from turnscope_viewer.screens.main import TABS, MainScreen
from turnscope_viewer.screens.save import SaveScreen
from turnscope_viewer.theme import DARK, LIGHT


class TurnscopeApp(App[None]):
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

    link = var(Link(), always_update=True)
    is_following = var(False)
    marked: var[tuple[str, str] | None] = var(None)
    """The conversation and turn that the next one will be compared with."""

    def __init__(
        self,
        reader: Reader,
        open_samples: Callable[[], AbstractContextManager[Reader]],
        preferences: Path | None = None,
    ) -> None:
        super().__init__()
        self.reader = self._own_reader = reader
        self.had_receiver = False
        self.read_ahead: Transcript | None = None
        """The conversation that is likely to be opened next. Any change to the data discards it."""
        self.preferences = Preferences(preferences or user_data_path("turnscope", appauthor=False) / "viewer.json")
        self.animation_level = "none"
        self._open_samples = open_samples
        self._samples: Reader | None = None
        self._resources = ExitStack()
        self._main = MainScreen()
        self._watcher: Watcher | None = None
        self._locating: Fetch[Location | None] | None = None
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self.preferences.theme if self.preferences.theme in self.available_themes else DARK.name

    @property
    def shows_samples(self) -> bool:
        return self.reader is not self._own_reader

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

    def on_link_changed(self, event: LinkChanged) -> None:
        if event.reader is not self.reader:
            return
        before, link = self.link, event.link
        if link.failure and not before.failure:
            self._warn(link.failure, "Lost the receiver")
        elif before.endpoints and not link.endpoints:
            self._warn("What it stored is still here. New data will appear when it is back.", "The receiver stopped")
        elif link.endpoints and self.had_receiver and not before.endpoints:
            self.notify("The receiver is back.")
        self.had_receiver |= link.endpoints is not None
        self.link, self.read_ahead = link, None
        for screen in self.screen_stack:
            if isinstance(screen, LiveScreen) and not link.failure:
                screen.data_changed()

    def open(self, location: Location, terms: tuple[str, ...] = ()) -> None:
        ready = self.read_ahead
        is_it = ready and ready.conversation.conversation_id == location.conversation_id
        self.push_screen(ConversationScreen(location, terms, ready=ready if is_it else None))

    def find_id(self, identifier: str, then: Callable[[Location | None], object]) -> None:
        if self._locating:
            self._locating.cancel()
        self._locating = Fetch(self.screen, then)
        self._locating.start(lambda reader: locate(reader, identifier))

    def compare(self, conversation_id: str, turn_id: str) -> None:
        marked, this = self.marked, (conversation_id, turn_id)
        self.marked = None if marked else this
        if marked is None:
            self.notify("Press d on any other turn to compare the two.", title="Turn marked")
        elif marked != this:
            self.clear_notifications()
            self.push_screen(ComparisonScreen(marked, this))

    def copy(self, what: str, text: str) -> None:
        if text:
            self.copy_to_clipboard(text)
        self.notify(f"Copied the {what}, {plural(len(text), 'character')}." if text else "There is no text to copy.")

    def export(self, conversation_id: str) -> None:
        def content(reader: Reader, path: Path) -> bytes:
            exported = export_conversation(reader, conversation_id, format_of(path.name) or ExportFormat.OTLP)
            for note in exported.notes:
                self.notify(printable(note), severity="warning", markup=False)
            return exported.content

        advice = "`turnscope import` reads this back. Or end the name in .md, .json, .openai.jsonl or .messages.json."
        self.push_screen(SaveScreen("Export the conversation", f"{conversation_id}.otlp.jsonl", content, advice))

    def report(self, error: TurnscopeError) -> None:
        if not (isinstance(error, UnavailableError) and self.link.failure):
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
        await self._read_from(self._own_reader if self.shows_samples else self._samples)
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
        link = await asyncio.to_thread(poll, reader, Link())
        self.reader, self.had_receiver, self.marked, self.link = reader, link.endpoints is not None, None, link
        self.read_ahead = None
        self._watcher = Watcher(reader, link, self.post_message)

    def _fatal_error(self) -> None:
        """In place of Textual's traceback, which would print conversations among its local variables."""
        self.panic(label(f"The viewer stopped on a bug; the database is unharmed. {self._exception!r}"))

    def _warn(self, message: str, title: str) -> None:
        self.notify(printable(message), title=title, severity="warning", markup=False)
