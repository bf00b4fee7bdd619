"""The first line of every screen: where you are, and whether data can arrive."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from turnscope_reader.terminal.canvas import label
from turnscope_viewer.widgets.caption import Caption

if TYPE_CHECKING:
    from turnscope_viewer.app import TurnscopeApp


class Action(Caption):
    """A caption that can be clicked."""

    def __init__(self, text: Text, action: str, id: str | None = None) -> None:
        super().__init__(text, id)
        self._action = action

    async def on_click(self) -> None:
        await self.run_action(self._action)


class TopBar(Horizontal):
    app: TurnscopeApp

    def compose(self) -> ComposeResult:
        yield Caption(id="where")
        yield Caption(id="link")

    def on_mount(self) -> None:
        for attribute in ("link", "is_following", "marked"):
            self.watch(self.app, attribute, self._show_link)

    def show(self, title: str, note: str = "") -> None:
        self.query_one("#where", Caption).show(Text.assemble(label(title, "heading"), "  ", label(note, "muted")))

    def on_resize(self) -> None:
        self._show_link()

    def _show_link(self) -> None:
        app, link, is_roomy = self.app, self.app.link, self.size.width >= 100
        if app.shows_samples:
            state = Text("◆ samples", "fork")
        elif link.failure or (app.had_receiver and not link.endpoints):
            state = Text("✗ receiver gone, reconnecting" if is_roomy else "✗ reconnecting", "error")
        elif link.endpoints:
            ports = ", ".join(str(urlsplit(url).port or "") or url for url in link.endpoints)
            state = Text.assemble(("● ", "success"), label(f"listening on {ports}" if is_roomy else "live", "muted"))
        else:
            state = Text("○ no receiver" if link.revision else "", "muted")
        modes = [mode for mode, is_on in (("following", app.is_following), ("turn marked", app.marked)) if is_on]
        self.query_one("#link", Caption).show(Text.assemble(*[(f"{mode}  ", "warning") for mode in modes], state))


def back() -> Action:
    return Action(Text("‹", "key"), "screen.back", id="back")
