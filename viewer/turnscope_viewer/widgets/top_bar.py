"""The first line of every screen: where you are, and whether data can arrive."""

from urllib.parse import urlsplit

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from turnscope_reader.terminal.canvas import label
from turnscope_viewer.live.state import AppState
from turnscope_viewer.widgets.caption import Caption


class Action(Caption):
    """A caption that can be clicked."""

    def __init__(self, text: Text, action: str, id: str | None = None) -> None:
        super().__init__(text, id)
        self._action = action

    async def on_click(self) -> None:
        await self.run_action(self._action)


class TopBar(Horizontal):
    app: AppState

    def compose(self) -> ComposeResult:
        yield Caption(id="where")
        yield Caption(id="connection")

    def on_mount(self) -> None:
        for attribute in ("connection", "is_following", "marked"):
            self.watch(self.app, attribute, self._show_connection)

    def show(self, title: str, note: str = "") -> None:
        self.query_one("#where", Caption).show(Text.assemble(label(title, "heading"), "  ", label(note, "muted")))

    def on_resize(self) -> None:
        self._show_connection()

    def _show_connection(self) -> None:
        app, connection, is_roomy = self.app, self.app.connection, self.size.width >= 100
        if app.shows_samples:
            state = Text("◆ samples", "fork")
        elif connection.failure or (app.had_receiver and not connection.endpoints):
            state = Text("✗ receiver gone, reconnecting" if is_roomy else "✗ reconnecting", "error")
        elif connection.endpoints and connection.endpoints.warnings:
            state = Text("▲ warning: see turnscope status" if is_roomy else "▲ warning", "warning")
        elif connection.endpoints:
            ports = ", ".join(str(urlsplit(url).port or "") or url for url in connection.endpoints[:2])
            state = Text.assemble(("● ", "success"), label(f"listening on {ports}" if is_roomy else "live", "muted"))
        else:
            state = Text("○ no receiver" if connection.revision else "", "muted")
        modes = [
            mode for mode, is_on in (("following", app.is_following), ("turn marked", app.turn_to_compare)) if is_on
        ]
        self.query_one("#connection", Caption).show(Text.assemble(*[(f"{mode}  ", "warning") for mode in modes], state))


def back_button() -> Action:
    return Action(Text("‹", "key"), "screen.back", id="back")
