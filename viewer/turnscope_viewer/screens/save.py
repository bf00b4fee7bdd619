"""Asks where to save something, and never overwrites a file unasked."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Label

from turnscope_reader import formatting
from turnscope_schemas.errors import InvalidInputError, TurnscopeError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line
from turnscope_viewer.live.fetch import Fetch


class SaveScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str, name: str, content: Callable[[Reader, Path], bytes], hint: str = "") -> None:
        """`name` may come from telemetry, so only its harmless characters are suggested."""
        super().__init__()
        self._heading = title
        self._content = content
        self._input = Input(re.sub(r"[^\w.-]+", "-", name).lstrip(".-")[-100:], compact=True)
        self._input.cursor_blink = False
        self._hint = Label(hint or "enter saves, esc cancels", markup=False)
        self._may_replace: str | None = None
        self._fetch = Fetch(self, self._saved, self._refused)

    def compose(self) -> ComposeResult:
        with Vertical() as dialog:
            dialog.border_title = self._heading
            yield self._input
            yield self._hint

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        self._fetch.start(lambda reader: self._write(reader, event.value))

    def _write(self, reader: Reader, name: str) -> str:
        try:
            path = Path(name).expanduser().absolute()
            content = self._content(reader, path)
            with path.open("wb" if name == self._may_replace else "xb") as file:
                file.write(content)
        except FileExistsError:
            self._may_replace = name
            raise InvalidInputError("That file exists. Press enter again to replace it.") from None
        except (OSError, ValueError, RuntimeError) as error:
            raise InvalidInputError(f"Cannot write it: {getattr(error, 'strerror', None) or error}") from None
        return f"Saved {formatting.size(len(content))} to {path}"

    def _saved(self, message: str) -> None:
        self.notify(one_line(message), markup=False)
        self.dismiss()

    def _refused(self, error: TurnscopeError) -> None:
        self._hint.update(one_line(str(error)))
        self._hint.add_class("-refused")
