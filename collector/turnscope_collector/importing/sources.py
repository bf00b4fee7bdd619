"""The files that an import reads, and what went wrong in each."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from turnscope_collector.importing.entries import Entry, Place, Problem
from turnscope_collector.importing.formats.registry import OTHER_KIND
from turnscope_collector.importing.splitting import entries

STANDARD_INPUT = Path("-")

_PROBLEMS_KEPT = 20


@dataclass(eq=False)
class Source:
    path: Path
    is_named: bool = True
    """False for a file that was merely in a folder, which is free to be of another kind."""
    position: int = 0
    """How many of its bytes have been read. A pipe stays at 0."""
    sound_entries: int = 0
    problem_count: int = 0
    _problems: list[Problem] = field(default_factory=list)
    _has_own_problem: bool = False

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    @property
    def is_other_kind(self) -> bool:
        return not self.sound_entries and not self._has_own_problem

    def read(self, database: Path) -> Iterator[Entry]:
        is_input = self.path == STANDARD_INPUT
        try:
            # Closing the database's file would drop DuckDB's lock on it.
            if not is_input and database.exists() and self.path.samefile(database):
                self.note(Problem(Place(), OTHER_KIND))
                return
            with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if is_input else self.path.open("rb") as stream:
                for item in entries(stream):
                    self.position = stream.tell() if stream.seekable() else 0
                    if isinstance(item, Entry):
                        yield item
                    else:
                        self.note(item)
        except OSError as error:
            self.note(Problem(Place(), error.strerror or str(error)))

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


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """A folder stands for every file in or below it that is not hidden."""
    sources: list[Source] = []
    for path in dict.fromkeys(paths):
        if path != STANDARD_INPUT and path.is_dir():
            sources += _below(path)
        else:
            sources.append(Source(path))
    return sources


def _below(folder: Path) -> Iterator[Source]:
    try:
        children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    except OSError:
        # Reading it will meet the same error, and report it.
        yield Source(folder)
        return
    for child in children:
        if child.is_file():
            yield Source(child, is_named=False)
        elif child.is_dir() and not child.is_symlink():
            yield from _below(child)


def _spelled(place: Place) -> str:
    return f":{place.line}" if place.line else f": frame {place.frame}" if place.frame else ""
