"""`turnscope list`."""

from enum import StrEnum
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, tell, terminal_width
from turnscope.cli.reading import exit_codes, print_lines
from turnscope_reader import tabular
from turnscope_schemas.reader import Reader


class ListFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


class Sort(StrEnum):
    RECENT = "recent"
    COST = "cost"
    TOKENS = "tokens"
    TIME = "time"
    ERRORS = "errors"
    SCORE = "score"


_SORTED_BY = {"recent": "last_at", "cost": "cost_usd", "time": "duration_ms", "errors": "error_count"}
_ROWS_ON_A_TERMINAL = 50

AsFormat = Annotated[ListFormat, options.option("--format", "How to write the list.", case_sensitive=False)]
ByTurn = Annotated[bool, options.option("--turns", "List turns in place of conversations.")]
SortedBy = Annotated[
    Sort, options.option("--sort", "What comes first: the latest, the most, or the lowest score.", case_sensitive=False)
]
Limit = Annotated[
    int | None,
    options.option(
        "--limit",
        "The most rows to write; 0 for all.",
        min=0,
        max=10**9,
        metavar="N",
        show_default=f"{_ROWS_ON_A_TERMINAL} in a table on a terminal, else all",
    ),
]


def list_(
    filter: Annotated[
        list[str] | None, typer.Argument(help="Filters, such as agent:support status:error since:2h.")
    ] = None,
    turns: ByTurn = False,
    sort: SortedBy = Sort.RECENT,
    limit: Limit = None,
    format: AsFormat = ListFormat.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """List conversations, the latest first."""
    from turnscope_reader.queries.silence import unread_traffic, why_no_turns

    reader = options.reader_for(db, url, clickhouse, demo)
    count = write_list(reader, filter or [], turns, sort, limit, format)
    notes = [] if filter else unread_traffic(reader) if count else why_no_turns(reader)
    for note in notes:
        tell(str(note))
    if not (count or notes):
        tell("Nothing passes that filter." if filter else "Nothing has been recorded here yet.")


def write_list(reader: Reader, words: list[str], turns: bool, sort: Sort, limit: int | None, format: ListFormat) -> int:
    """Returns the number of rows."""
    from turnscope_reader.listings import as_table, listed
    from turnscope_reader.queries.filters import parse_filter
    from turnscope_reader.queries.lookups import why_empty
    from turnscope_reader.queries.silence import why_no_words

    with exit_codes():
        filter = parse_filter(" ".join(words))
    width = terminal_width()
    most = _ROWS_ON_A_TERMINAL if limit is None and width and format is ListFormat.TABLE else limit
    found = listed(reader, filter, turns, _SORTED_BY.get(sort, sort), most + 1 if most else None)
    shown = found[:most] if most else found
    if format is not ListFormat.TABLE:
        emit(tabular.formatted(shown, tabular.Format(format)))
    elif len(shown):
        print_lines(as_table(shown, filter, width))
        rows = shown.select(["conversation_id", "title"]).to_pylist()
        for note in why_no_words(reader, [row["conversation_id"] for row in rows if not row["title"]]):
            tell(str(note))
    if not len(found) and (reason := why_empty(reader, filter)):
        tell(reason)
    if len(shown) < len(found) and limit is None:
        tell(f"These are the first {most}; --limit 0 lists them all.")
    return len(shown)
