"""What the dialect of every coding assistant provides."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects.assistants.rows import Position, Row
from turnscope_collector.dialects.assistants.runs import Run


class Membership(NamedTuple):
    """The session that a record of telemetry tells of."""

    session_id: str
    parent_session_id: str | None = None
    """The session that started this one as a sub-agent."""


class Telemetry(NamedTuple):
    membership: Callable[[Span | Log], Membership | None]
    """Asked of every log record. None unless `read` needs it."""
    read: Callable[[Sequence[Span], Sequence[Log]], list[Run]]
    """Takes the records of one session and of its sub-agents, in order of time."""
    claims_span: Callable[[Span], bool]
    """Such a span is no step by itself."""
    has_trace_per_turn: bool
    structure_keys: frozenset[str]
    """The attributes that `read` needs and that hold nothing private, besides those `--no-content` knows."""
    content_advice: str
    spans_advice: Mapping[str, str] = {}
    """Where spans give no turn: by the name of one that every turn has, what to do if no log record comes."""


class Files(NamedTuple):
    home_name: str
    home_variable: str
    variable_names_parent: bool
    """The variable stands for the user's home folder, not the assistant's."""
    patterns: tuple[str, ...]
    """Where the files are, under the home folder."""
    open: Callable[[Path, Row], Position | None]
    """Takes a file's first row. None if the file is not this assistant's."""
    advance: Callable[[Position, Row], Row | None]
    """Moves the position to a row, and returns what is worth storing of it."""
    read: Callable[[Sequence[Log]], list[Run]]
    """Takes the rows that one agent wrote in one turn, in order."""

    def home(self) -> Path:
        if chosen := os.environ.get(self.home_variable):
            return Path(chosen).expanduser() / (self.home_name if self.variable_names_parent else "")
        return Path.home() / self.home_name


class Assistant(NamedTuple):
    name: str
    provider: str
    telemetry: Telemetry
    files: Files
    failure_in: Callable[[str], str] = lambda output: ""
    """For `--no-content`: of a tool's output, a stand-in that has none of its words and fails the same way."""

    def trace_id(self, session_id: str, turn_id: str = "") -> str:
        """The trace that stands for a session, or for one turn of its file."""
        return xxh3_128_hexdigest(f"{self.name}/{session_id}/{turn_id}".encode())
