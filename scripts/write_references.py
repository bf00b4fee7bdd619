"""Writes the pages of the manual that come from the code. A test fails when they are out of date."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import typer.main

from turnscope.cli.main import app
from turnscope_collector.store.columns import create_derived_tables
from turnscope_schemas import format
from turnscope_schemas.catalog import VIEWS

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Written by `make docs`. Do not edit. -->"


def sql_reference() -> Iterator[str]:
    connection = duckdb.connect()
    format.upgrade(connection, create_derived_tables())
    yield f"# SQL views\n\n{NOTICE}\n"
    yield "These views are the public interface to the data; [SQL](sql.md) says how to query them.\n"
    yield " · ".join(f"[{name}](#{name})" for name in VIEWS)
    for name in VIEWS:
        [(comment,)] = connection.execute("SELECT comment FROM duckdb_views() WHERE view_name = ?", [name]).fetchall()
        yield f"\n## {name}\n\n{comment}\n\n| Column | Type | Meaning |\n|---|---|---|"
        columns = (
            "SELECT column_name, data_type, comment FROM duckdb_columns() WHERE (schema_name, table_name) = ('main', ?)"
        )
        for column, kind, meaning in connection.execute(f"{columns} ORDER BY column_index", [name]).fetchall():
            yield f"| `{column}` | {kind.replace('TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ')} | {meaning} |"


def command_reference() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}"
    root = typer.main.get_command(app)
    yield from _help(root.context_class(root, info_name="turnscope", terminal_width=110, max_content_width=110))


def _help(context: typer.Context) -> Iterator[str]:
    yield f"\n## {context.command_path}\n\n```text\n{context.command.get_help(context).strip()}\n```"
    for name, command in getattr(context.command, "commands", {}).items():
        yield from _help(command.context_class(command, parent=context, info_name=name))


def pages() -> dict[Path, str]:
    return {
        DOCS / "views.md": "\n".join(sql_reference()) + "\n",
        DOCS / "commands.md": "\n".join(command_reference()) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
