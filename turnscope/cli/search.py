"""`turnscope search`."""

from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.list_ import AsFormat, ByTurn, Limit, ListFormat, Sort, SortedBy, write_list
from turnscope.cli.output import tell
from turnscope.cli.reading import NOTHING_FOUND


def search(
    text: Annotated[list[str], typer.Argument(help='Words, "phrases" and filters, all of which must match.')],
    turns: ByTurn = False,
    sort: SortedBy = Sort.RECENT,
    limit: Limit = None,
    format: AsFormat = ListFormat.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Find words in messages, tool calls and errors."""
    if not "".join(text).strip():
        raise typer.BadParameter("there is nothing to search for")
    if not write_list(options.reader_for(db, url, clickhouse, demo), text, turns, sort, limit, format):
        tell("Nothing matches.")
        raise typer.Exit(NOTHING_FOUND)
