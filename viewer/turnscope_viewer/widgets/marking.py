"""The keys that mark a turn or a conversation, and the dialog for the rest of a mark."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label, TextArea

from turnscope_reader.ids import Location
from turnscope_reader.marks import mark as marks
from turnscope_schemas.text import one_line, printable
from turnscope_viewer.live.state import AppState

MARK_BINDINGS = [
    Binding("plus,equals_sign", "mark('good')", "Mark", key_display="+/-", tooltip="Mark as good", id="mark-good"),
    Binding("minus", "mark('bad')", "Mark as bad", show=False, id="mark-bad"),
    Binding("a", "annotate", "Add a note, tags or the expected answer", show=False, id="annotate"),
    Binding("delete,backspace", "unmark", "Remove the mark", show=False, id="unmark"),
    Binding("u", "undo_mark", "Undo the last change to a mark", show=False, id="undo-mark"),
]


class Subject(NamedTuple):
    location: Location
    name: str
    """Such as `Turn 2`."""


class MarkKeys(Widget):
    """The actions of `MARK_BINDINGS`, for a tab or a screen whose cursor is on something that can be marked."""

    app: AppState

    def subject(self) -> Subject | None:
        raise NotImplementedError

    def marked(self, subject: Subject, label: marks.Label) -> None:
        self._tell(f"{subject.name} is marked {label}. a adds a note, u undoes.")

    def action_mark(self, label: marks.Label) -> None:
        if subject := self.subject():
            self.app.marker.change(subject.location, marks.change(label))
            self.marked(subject, label)

    def action_annotate(self) -> None:
        if subject := self.subject():
            self.app.push_screen(MarkDialog(subject))

    def action_unmark(self) -> None:
        if (subject := self.subject()) and self.app.marks.at(subject.location):
            self.app.marker.change(subject.location, marks.change(clear=True))
            self._tell(f"{subject.name} has no mark now. u undoes.")
        elif subject:
            self._tell(f"{subject.name} has no mark of its own.")

    def action_undo_mark(self) -> None:
        self._tell("The last change to a mark is undone." if self.app.marker.undo() else "There is no mark to undo.")

    def _tell(self, message: str) -> None:
        self.app.clear_notifications()
        self.notify(message, timeout=3)


class MarkDialog(ModalScreen[None]):
    app: AppState
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("ctrl+s", "save", "Save"),
        # With priority, it moves the focus before the keys that came in the same burst are handed out.
        Binding("tab", "app.focus_next", "Next field", priority=True),
    ]

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        mark = self.app.marks.at(subject.location)
        self._title = f"{subject.name}, marked {one_line(mark.label)}" if mark.label else subject.name
        self._note = Input(one_line(mark.note or ""), compact=True, select_on_focus=False)
        self._tags = Input(one_line(", ".join(mark.tags)), compact=True, select_on_focus=False)
        self._expected = TextArea(printable(mark.expected or ""), compact=True, highlight_cursor_line=False)
        self._note.cursor_blink = self._tags.cursor_blink = self._expected.cursor_blink = False
        self._before = self._fields()

    def compose(self) -> ComposeResult:
        with Vertical() as dialog:
            dialog.border_title = Content(self._title)
            yield from (Label("Note"), self._note, Label("Tags, with commas between them"), self._tags)
            yield from (Label("The answer that was expected"), self._expected)
            yield Label(id="keys")

    def on_descendant_focus(self) -> None:
        saving = "ctrl+s" if self.focused is self._expected else "enter"
        self.query_one("#keys", Label).update(f"tab moves on, {saving} saves, esc cancels")

    @on(Input.Submitted)
    def action_save(self) -> None:
        # A field shows text in a safe form, so one that was not edited must not be stored again.
        if edited := {name: value for name, value in self._fields().items() if value != self._before[name]}:
            self.app.marker.change(self._subject.location, partial(replace, **edited))
        self.dismiss()

    def _fields(self) -> dict[str, Any]:
        texts = {"note": self._note.value, "expected": self._expected.text}
        return {name: text.strip() or None for name, text in texts.items()} | {
            "tags": marks.split_tags(self._tags.value)
        }
