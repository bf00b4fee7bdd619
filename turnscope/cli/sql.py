"""`turnscope sql`."""

import sys
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, terminal_width
from turnscope_reader.tabular import Format, formatted
from turnscope_schemas.errors import InvalidInputError


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT statement, or - to read it from standard input.")],
    format: Annotated[
        Format, options.option("--format", "How to write the result.", case_sensitive=False)
    ] = Format.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
) -> None:
    """Run a read-only query. Try: turnscope sql "SHOW TABLES"."""
    if format is Format.PARQUET and sys.stdout.isatty():
        raise InvalidInputError("Parquet is not text; send it to a file, as in `> result.parquet`")
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    emit(formatted(options.reader_for(db, url, clickhouse).sql(query), format, terminal_width()))
