"""`turnscope sql`."""

import shutil
import sys
from functools import partial
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, terminal_width
from turnscope_reader.tabular import Format, formatted, write_parquet
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT statement, or - to read it from standard input.")],
    format: Annotated[
        Format, options.option("--format", "How to write the result.", case_sensitive=False)
    ] = Format.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Run a read-only query. Try: turnscope sql "SHOW TABLES"."""
    if format is Format.PARQUET and sys.stdout.isatty():
        raise InvalidInputError("Parquet is not text; send it to a file, as in `> result.parquet`")
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    reader = options.reader_for(db, url, clickhouse, demo)
    if format is Format.PARQUET:
        _emit_parquet(reader, query)
    else:
        emit(formatted(reader.sql(query), format, terminal_width()))


def _emit_parquet(reader: Reader, query: str) -> None:
    """Through a temporary file, because a query that failed halfway would leave valid Parquet with rows missing."""
    from tempfile import TemporaryFile

    from turnscope_collector.access.by_path import PathReader

    with TemporaryFile() as file:
        if isinstance(reader, PathReader):
            reader.stream(query, partial(write_parquet, file))
        else:
            write_parquet(file, reader.sql(query).to_reader())
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)
