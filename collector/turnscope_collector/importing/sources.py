"""The files that an import reads, and what went wrong in each."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, cast

from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.assistants.registry import ASSISTANTS
from turnscope_collector.importing.decoding import decode_entry
from turnscope_collector.importing.entries import Entry, Place, Problem
from turnscope_collector.importing.formats.registry import OTHER_KIND
from turnscope_collector.importing.json_values import REQUEST
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sessions.reading import SessionFile
from turnscope_collector.importing.splitting import entries
from turnscope_schemas.errors import InvalidInputError

STANDARD_INPUT = Path("-")

_PROBLEMS_KEPT = 20
_HOMES = {assistant.files.home_name for assistant in ASSISTANTS.values()}


@dataclass(eq=False)
class Source:
    path: Path
    is_named: bool = True
    """False for a file that was merely in a folder, which is free to be of another kind."""
    position: int = 0
    """How many of its bytes have been read. A pipe stays at 0."""
    sound_entries: int = 0
    partial_entries: int = 0
    """Those that were stored without some of their spans."""
    problem_count: int = 0
    _problems: list[Problem] = field(default_factory=list)
    _has_own_problem: bool = False
    is_session: ClassVar[bool] = False

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    @property
    def is_other_kind(self) -> bool:
        return not (self.sound_entries or self.partial_entries or self._has_own_problem or self.is_session)

    def read(self, database: Path) -> Iterator[Entry]:
        is_input = self.path == STANDARD_INPUT
        try:
            # Closing the database's file would drop DuckDB's lock on it.
            if not is_input and database.exists() and self.path.samefile(database):
                self.note(Problem(Place(), OTHER_KIND))
                return
            with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if is_input else self.path.open("rb") as stream:
                for item in self._entries(stream):
                    self.position = stream.tell() if stream.seekable() else 0
                    if isinstance(item, Entry):
                        yield item
                    else:
                        self.note(item)
        except OSError as error:
            self.note(Problem(Place(), error.strerror or str(error)))

    def _entries(self, stream: io.BufferedReader) -> Iterator[Entry | Problem]:
        return entries(stream)

    def note(self, problem: Problem) -> None:
        self.problem_count += 1
        self._has_own_problem |= problem.message != OTHER_KIND
        self._problems = sorted([*self._problems, problem])[:_PROBLEMS_KEPT]

    def complaints(self) -> list[str]:
        name = "standard input" if self.path == STANDARD_INPUT else str(self.path)
        if self.is_other_kind:
            return [f"{name}: {OTHER_KIND if self.problem_count else 'it is empty'}"] if self.is_named else []
        lines = [f"{name}{_spelled(place)}: {message}" for place, message in self._problems]
        if more := self.problem_count - len(lines):
            lines.append(f"{name}: and {more:,} more")
        return lines


@dataclass(eq=False, kw_only=True)
class SessionSource(Source):
    file: SessionFile
    cursors: Cursors
    is_session = True

    def _entries(self, stream: io.BufferedReader) -> Iterator[Entry | Problem]:
        yield from self.file.entries(stream, self.cursors)
        self.position = self.size


def session_source(path: Path, cursors: Cursors) -> SessionSource | None:
    with suppress(OSError):
        if path != STANDARD_INPUT and path.is_file() and (file := SessionFile.at(path)):
            return SessionSource(path, file=file, cursors=cursors)
    return None


def assistant_homes() -> list[Path]:
    return [assistant.files.home() for assistant in ASSISTANTS.values()]


def find_sources(paths: Iterable[Path], cursors: Cursors) -> list[Source]:
    """A folder stands for every file in or below it that is not hidden, and an assistant's for its session files."""
    sources: list[Source] = []
    for path in dict.fromkeys(paths):
        found = _below(path) if path != STANDARD_INPUT and path.is_dir() else [Source(path)]
        own = [(session_source(each.path, cursors) if _may_be_session(each) else None) or each for each in found]
        # Assistants keep notes, checkpoints and tools' output among their sessions, and some read as chats.
        if any(each.is_session for each in own):
            own = [each for each in own if each.is_session or _holds_otlp(each.path)]
        sources += own
    return sorted(sources, key=lambda each: isinstance(each, SessionSource) and each.file.position.is_index)


def find_session_files(paths: Iterable[Path]) -> Iterator[Path]:
    """The files that may be sessions, without opening any."""
    for path in paths:
        yield from (each.path for each in (_below(path) if path.is_dir() else [Source(path)]) if _may_be_session(each))


def _may_be_session(source: Source) -> bool:
    return source.is_named or source.path.name.lower().endswith((".jsonl", ".jsonl.gz", ".jsonl.zst"))


def _holds_otlp(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            first = next(entries(stream), None)
        is_otlp = isinstance(first, Entry) and (first.body.startswith(b"\n") or REQUEST.match(first.body))
        return bool(is_otlp and isinstance(first, Entry) and decode_entry(first.body) != Batch())
    except OSError:
        return True
    except InvalidInputError:
        return False


def _below(folder: Path) -> Iterator[Source]:
    if (sessions := _in_home(folder)) is not None:
        yield from (Source(path, is_named=False) for path in sessions)
        return
    try:
        children = sorted(child for child in folder.iterdir() if not child.name.startswith(".") or child.name in _HOMES)
    except OSError:
        # Reading it will meet the same error, and report it.
        yield Source(folder)
        return
    for child in children:
        if child.is_file():
            yield Source(child, is_named=False)
        elif child.is_dir() and not child.is_symlink():
            yield from _below(child)


def _in_home(folder: Path) -> list[Path] | None:
    """None unless the folder is an assistant's own, most of which is no business of turnscope's."""
    for assistant in ASSISTANTS.values():
        files = assistant.files
        if folder.name == files.home_name or folder == files.home():
            return [path for pattern in files.patterns for path in sorted(folder.glob(pattern))]
    return None


def _spelled(place: Place) -> str:
    return f":{place.line}" if place.line else f": frame {place.frame}" if place.frame else ""
