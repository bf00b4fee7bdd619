"""What the main screen asks of a tab."""

from dataclasses import dataclass
from typing import ClassVar

from textual.containers import Vertical
from textual.message import Message

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.lookups import Counts
from turnscope_viewer.live.state import AppState


class Tab(Vertical):
    TITLE: ClassVar[str]
    IS_FILTERED: ClassVar[bool] = True

    app: AppState

    class Loaded(Message):
        """Its `count_text` may have changed."""

    @dataclass
    class Narrowed(Message):
        """The user wants the turns that meet one more condition."""

        condition: str

    @property
    def count_text(self) -> str:
        """How much passes the filter, in words."""
        return ""

    def apply(self, filter: Filter) -> None:
        """Load what passes the filter, which may be the same one as before."""

    def reload(self) -> None:
        """The data has changed."""

    def show_counts(self, counts: Counts | None) -> None:
        """Take note of how much the whole database holds."""

    def take_focus(self) -> None:
        raise NotImplementedError
