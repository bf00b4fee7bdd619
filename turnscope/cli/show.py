"""`turnscope show`."""

from contextlib import ExitStack
from enum import StrEnum
from itertools import chain, islice
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit
from turnscope.cli.reading import complete_id, exit_codes, print_lines

_LINES_READ_AHEAD = 100


class ShowFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def show(
    id: Annotated[
        str,
        typer.Argument(help="A conversation's id or a unique end of it, or a turn's id.", autocompletion=complete_id),
    ],
    turn: Annotated[
        str | None, options.option("--turn", "Only this turn: its number (-1 is the last) or id.", metavar="TURN")
    ] = None,
    full: Annotated[bool, options.option("--full", "Do not shorten instructions, thinking and tool calls.")] = False,
    format: Annotated[
        ShowFormat, options.option("--format", "How to write it.", case_sensitive=False)
    ] = ShowFormat.TEXT,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Print a conversation's transcript."""
    from turnscope_reader.ids import find
    from turnscope_reader.transcript.lineage import Window
    from turnscope_schemas.reader import kept_open

    with exit_codes(), ExitStack() as reading:
        reader = options.reader_for(db, url, clickhouse, demo)
        # It is closed before anything is printed, since a pager may keep the output waiting.
        reading.enter_context(kept_open(reader))
        location = find(reader, id)
        window = Window.at(location, turn)
        if format is ShowFormat.TEXT:
            from turnscope_reader.exports.lines import load_lines

            lines = load_lines(reader, location.conversation_id, window, is_whole=full)
            first = list(islice(lines, _LINES_READ_AHEAD))
            reading.close()
            print_lines(chain(first, lines))
        else:
            from turnscope_reader.exports import ExportFormat
            from turnscope_reader.exports.writing import written
            from turnscope_reader.transcript.load import load_transcript

            transcript = load_transcript(reader, location.conversation_id, window)
            reading.close()
            emit(written(transcript, ExportFormat(format)).content)
