"""The options that several commands share. Each also reads a `TURNSCOPE_*` variable."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from turnscope.locations import default_database
from turnscope_schemas.reader import Reader


def option(flag: str, help: str, **settings: Any) -> Any:
    return typer.Option(flag, help=help, envvar="TURNSCOPE_" + flag[2:].upper().replace("-", "_"), **settings)


Database = Annotated[
    Path | None,
    option("--db", "The database file.", dir_okay=False, metavar="FILE", show_default="in your data folder"),
]
Url = Annotated[
    str | None,
    option("--url", "Read from the receiver at this address, with the token in TURNSCOPE_TOKEN.", metavar="URL"),
]
ClickHouse = Annotated[str | None, option("--clickhouse", "Read from this ClickHouse database.", metavar="URL")]


def token() -> str | None:
    """Never a flag, since other users can list a process's arguments."""
    return os.environ.get("TURNSCOPE_TOKEN", "").strip() or None


def reader_for(database: Path | None, url: str | None, clickhouse: str | None = None) -> Reader:
    if url:
        from turnscope_collector.access.remote import RemoteReader

        return RemoteReader(url, token() or "")
    if clickhouse:
        from turnscope_collector.clickhouse.reader import ClickHouseReader

        return ClickHouseReader(clickhouse)
    from turnscope_collector.access.shared import PathReader

    return PathReader(database or default_database())
