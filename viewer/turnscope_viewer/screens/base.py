"""What the screens have in common."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from turnscope_viewer.live.state import AppState
from turnscope_viewer.widgets.document import Document
from turnscope_viewer.widgets.key_bar import KeyBar
from turnscope_viewer.widgets.top_bar import TopBar, back_button


class LiveScreen(Screen[None]):
    """Reloads when the data changes, or when it comes back to the front after a change."""

    app: AppState
    _is_stale = False

    def reload(self) -> None:
        """Ask again for whatever is on screen."""

    def data_changed(self) -> None:
        # `is_current` is also true of the screen just beneath the top one.
        self._is_stale = not self.is_active
        if self.is_active:
            self.reload()

    def on_screen_resume(self) -> None:
        if self._is_stale:
            self.data_changed()


class InnerScreen(LiveScreen):
    """A screen that was opened from another."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back", "Back", id="back")]

    def compose(self) -> ComposeResult:
        yield TopBar(back_button())
        yield from self.compose_body()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        yield Document()

    @property
    def top_bar(self) -> TopBar:
        return self.query_one(TopBar)

    def action_back(self) -> None:
        self.app.pop_screen()
