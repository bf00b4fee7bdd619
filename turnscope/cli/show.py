"""`turnscope show`."""

from enum import StrEnum
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit
from turnscope.cli.reading import complete_id, exit_codes, print_lines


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

    with exit_codes():
        reader = options.reader_for(db, url, clickhouse, demo)
        location = find(reader, id)
        window = Window.at(location, turn)
        if format is ShowFormat.TEXT:
            from turnscope_reader.exports.lines import load_lines

            print_lines(load_lines(reader, location.conversation_id, window, is_whole=full))
        else:
            from turnscope_reader.exports import ExportFormat
            from turnscope_reader.exports.writing import written
            from turnscope_reader.transcript.load import load_transcript

            transcript = load_transcript(reader, location.conversation_id, window)
            emit(written(transcript, ExportFormat(format)).content)
