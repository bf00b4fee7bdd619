"""What the commands that read conversations share."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, tell
from turnscope_schemas.errors import NotFoundError, TurnscopeError
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

NOTHING_FOUND = 3
"""The exit code for an unknown id or a search with no hits. 1 is a failure, and 2 a mistake in the command."""
REGRESSION = 4
"""The exit code for a regression, or for a run that differs from its recording."""

_MOST_COMPLETIONS = 50
# The terminal's own colours, which suit its background whether that is dark or light.
_STYLES = {
    **dict.fromkeys(("muted", "faint"), "dim"),
    "thought": "dim italic",
    "heading": "bold",
    "user": "bold green",
    "agent": "bold blue",
    "tool": "cyan",
    "fork": "magenta",
    "success": "green",
    "warning": "yellow",
    "error": "red",
    "hit": "bold reverse yellow",
}


@contextmanager
def exit_codes() -> Iterator[None]:
    from turnscope_reader.queries.filters import FilterError

    try:
        yield
    except FilterError as error:
        raise typer.BadParameter(one_line(str(error))) from None
    except NotFoundError as error:
        tell(f"turnscope: {error}")
        raise typer.Exit(NOTHING_FOUND) from None


def console() -> Console:
    from rich.console import Console
    from rich.theme import Theme

    return Console(theme=Theme(_STYLES), markup=False, emoji=False, highlight=False)


def print_lines(lines: Iterable[Text]) -> None:
    """Coloured on a terminal. Lines are never wrapped, so that `grep` finds a phrase and a copy keeps it."""
    terminal = console()
    for line in lines:
        if terminal.is_terminal:
            terminal.print(line, soft_wrap=True)
        else:
            sys.stdout.buffer.write(f"{line.plain}\n".encode())
    emit(b"")


def complete_id(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    """The latest conversations whose ids start that way, each with its title."""
    given = context.params
    query = f"""
        SELECT conversation_id, substring(coalesce(name, first_user_preview, ''), 1, 60) AS title FROM conversations
        WHERE starts_with(conversation_id, ?) ORDER BY ended_at DESC LIMIT {_MOST_COMPLETIONS}"""
    try:
        reader = options.reader_for(given.get("db") and Path(given["db"]), given.get("url"), given.get("clickhouse"))
        rows = reader.sql(query, [incomplete]).to_pylist()
    except (TurnscopeError, OSError):
        return []
    # The shell evaluates what it is offered, and telemetry is untrusted.
    return [
        (row["conversation_id"], " ".join(re.findall(r"[\w.,]+", row["title"])))
        for row in rows
        if re.fullmatch(r"\w[\w.@/+-]*", row["conversation_id"])
    ]
