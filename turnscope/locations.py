"""Where the data is, and the reader that reaches it there."""

import os
from pathlib import Path

from platformdirs import user_data_path

from turnscope_schemas.reader import Reader


def default_database() -> Path:
    return user_data_path("turnscope", appauthor=False) / "turnscope.duckdb"


def token() -> str | None:
    """Never a flag, since other users can list a process's arguments."""
    return os.environ.get("TURNSCOPE_TOKEN", "").strip() or None


def reader_for(database: Path | None, url: str | None, clickhouse: str | None = None, demo: bool = False) -> Reader:
    if demo:
        from turnscope.samples import demo_database

        database, url, clickhouse = demo_database(), None, None
    if url:
        from turnscope_collector.access.remote import RemoteReader

        return RemoteReader(url, token() or "")
    if clickhouse:
        from turnscope_collector.clickhouse.reader import ClickHouseReader

        return ClickHouseReader(clickhouse)
    from turnscope_collector.access.by_path import PathReader

    return PathReader(database or default_database())
