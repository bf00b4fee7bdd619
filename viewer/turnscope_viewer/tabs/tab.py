"""What the main screen asks of a tab."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual.containers import Vertical
from textual.message import Message

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.lookups import Census

if TYPE_CHECKING:
    from turnscope_viewer.app import TurnscopeApp


class Tab(Vertical):
    TITLE: ClassVar[str]
    IS_FILTERED: ClassVar[bool] = True

    app: TurnscopeApp

    class Loaded(Message):
        """Its tally may have changed."""

    @dataclass
    class Narrowed(Message):
        """The user wants the turns that meet one more condition."""

        condition: str

    @property
    def tally(self) -> str:
        """How much passes the filter."""
        return ""

    def apply(self, filter: Filter) -> None:
        """Load what passes the filter, which may be the same one as before."""

    def reload(self) -> None:
        """The data has changed."""

    def show_census(self, census: Census | None) -> None:
        """Learn how much there is in all."""

    def take_focus(self) -> None:
        raise NotImplementedError
