"""The last line of every screen: the keys that work just now.

Textual's footer mounts a widget for each key whenever the focus moves, which cost more than the rest of a keystroke.
"""

from rich.text import Text
from textual import events
from textual.binding import Binding

from turnscope_viewer.widgets.caption import Caption


class KeyBar(Caption):
    def __init__(self) -> None:
        super().__init__()
        self._keys: list[tuple[str, Text]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._update())

    def on_resize(self) -> None:
        self._update()

    def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for key, text in self._keys:
            if 0 <= x < text.cell_len:
                self.app.simulate_key(key)
            x -= text.cell_len

    def _update(self) -> None:
        bindings: dict[str, Binding] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show and active.enabled:
                bindings.setdefault(active.binding.action, active.binding)
        keys = [
            (b.key, Text.assemble((self.app.get_key_display(b), "key"), " ", b.description)) for b in bindings.values()
        ]
        # The last two are help and quit, which stay when there is no room for all.
        while len(keys) > 3 and sum(text.cell_len + 1 for _, text in keys) > self.size.width + 1:
            del keys[-3]
        spare = self.size.width - sum(text.cell_len for _, text in keys)
        gap = " " * max(1, min(3, spare // max(1, len(keys))))
        self._keys = [(key, text + gap) for key, text in keys]
        line = Text().join(text for _, text in self._keys)
        line.rstrip()
        self.show(line)
