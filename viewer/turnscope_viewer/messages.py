"""What a widget, tab or screen asks of the app. Each is posted upward, and `TurnscopeApp` handles it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from textual.message import Message

from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.reader import Reader


class Ready(NamedTuple):
    """A conversation that was read before it was opened."""

    transcript: Transcript
    reader: Reader
    revision: str | None
    """The database's, from before the transcript was read."""


@dataclass
class OpenConversation(Message):
    location: Location
    terms: tuple[str, ...] = ()
    """Words to highlight. It opens at the first of them."""
    key: str | None = None
    """The entry to open at instead."""
    ready: Ready | None = None


@dataclass
class OpenRow(Message):
    """Show one row of a query's result, whole."""

    number: int
    cells: list[tuple[str, Any]]


@dataclass
class CompareTurn(Message):
    """The first is remembered, and the second opens the comparison."""

    location: Location


@dataclass
class CompareExperiments(Message):
    baseline_id: str | None
    """With none, the experiment finds its own."""
    experiment_id: str


@dataclass
class CopyText(Message):
    what: str
    text: str
    notes: tuple[str, ...] = ()


@dataclass
class ExportConversation(Message):
    conversation_id: str


@dataclass
class ExportCases(Message):
    filter: Filter


@dataclass
class SaveFile(Message):
    """Ask for a file's name. `content` then runs off the UI thread."""

    title: str
    name: str
    content: Callable[[Reader, Path], bytes]
    hint: str = ""


@dataclass
class ShowError(Message):
    error: TurnscopeError
