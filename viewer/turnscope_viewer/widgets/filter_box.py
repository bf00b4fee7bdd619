"""The one box for text, filters and ids."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Input

from turnscope_reader.queries.completion import Vocabulary, completions
from turnscope_reader.queries.filters import Filter, FilterError, parse_filter
from turnscope_reader.queries.lookups import vocabulary
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.text import one_line
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.live.state import AppState
from turnscope_viewer.widgets.caption import Caption

_TYPING_PAUSE_SECONDS = 0.15


class _Field(Input):
    def on_paste(self, event: events.Paste) -> None:
        event.text = one_line(event.text)
        self.post_message(FilterBox.Submitted(event.text))


class FilterBox(Vertical):
    app: AppState
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete", "Complete"),
        Binding("escape,down", "leave", "To the list"),
    ]

    @dataclass
    class Changed(Message):
        filter: Filter

    @dataclass
    class Submitted(Message):
        """Enter was pressed, or text was pasted, so it may be an id."""

        text: str

    class Left(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._input = _Field(placeholder="Search, filter or paste an id", compact=True, select_on_focus=False)
        self._input.cursor_blink = False
        self._hint = Caption(id="hint")
        self.count = Caption(id="count")
        self._vocabulary: Vocabulary = {}
        self._vocabulary_revision: str | None = None
        self._fetch = Fetch(self, self._set_vocabulary)
        self._pause: Timer | None = None
        self._error: FilterError | None = None
        self._applied = ""
        self._cycle: list[str] = []

    def compose(self) -> ComposeResult:
        yield Horizontal(Caption(Text("/", "key"), id="slash"), self._input, self.count)
        yield self._hint

    @property
    def text(self) -> str:
        return self._input.value

    def start_typing(self) -> None:
        self.screen.set_focus(self._input)

    def set_text(self, text: str) -> None:
        self._put(text)
        self._apply()

    def action_complete(self) -> None:
        """Pressing it again moves on to the next possibility."""
        if self.text not in self._cycle or len(self._cycle) == 1:
            start, found = completions(self.text, self._vocabulary)
            self._cycle = [self.text[:start] + completion for completion in found]
            if self._cycle:
                self._put(self._cycle[0])
        else:
            self._put(self._cycle[(self._cycle.index(self.text) + 1) % len(self._cycle)])

    def action_leave(self) -> None:
        self._apply()
        self.post_message(self.Left())

    def on_descendant_focus(self) -> None:
        if self._vocabulary_revision != self.app.connection.revision:
            self._vocabulary_revision = self.app.connection.revision
            self._fetch.start(vocabulary)
        self._show_hint()

    def on_descendant_blur(self) -> None:
        self._show_hint()

    @on(Input.Changed)
    def _typed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_TYPING_PAUSE_SECONDS, self._apply)
        self._error = None if self.text != self._applied else self._error
        self._show_hint()

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.action_leave()
        self.post_message(self.Submitted(self.text))
        if self._error and len(str(self._error)) >= self._hint.size.width:
            self.notify(one_line(str(self._error)), title=self._error.title, severity="warning", markup=False)

    def _put(self, text: str) -> None:
        self._input.value = text
        self._input.cursor_position = len(text)

    def _apply(self) -> None:
        if self.text == self._applied:
            return
        self._applied, self._error = self.text, None
        try:
            self.post_message(self.Changed(parse_filter(self.text)))
        except FilterError as error:
            self._error = error
        self._show_hint()

    def _set_vocabulary(self, known: Vocabulary) -> None:
        self._vocabulary = known
        self._show_hint()

    def _show_hint(self) -> None:
        is_typing = self._input.has_focus
        start, found = completions(self.text, self._vocabulary)
        if self.text in self._cycle and len(self._cycle) > 1:
            found = [completion[start:] for completion in self._cycle]
        if is_typing and found and found != [self.text[start:]]:
            choices = [label(choice, "key" if choice == self.text[start:] else "muted") for choice in found[:40]]
            self._hint.show(Text.assemble(("tab  ", "key"), Text("  ").join(choices)))
        else:
            self._hint.show(label(f"✗ {self._error}", "error") if self._error else Text())
