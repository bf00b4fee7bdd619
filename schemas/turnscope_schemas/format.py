"""The database format: numbered migrations make the tables, and the views are laid over them.

A file records how many migrations it has had. Derived tables and views can be made again, so they are simply
replaced when they change.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING

from turnscope_schemas.errors import DatabaseError
from turnscope_schemas.views import create_views

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SQL = files(__package__) / "sql"

MIGRATIONS = tuple(file.read_text("utf-8") for file in sorted((_SQL / "migrations").iterdir(), key=str))
"""Append only: a released migration never changes."""

DERIVATION = 2
"""Raise this when the same facts would give other derived rows: a database is then derived again as it opens."""


def read_setting(connection: DuckDBPyConnection, name: str) -> str | None:
    row = connection.execute("SELECT value FROM meta.settings WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def write_setting(connection: DuckDBPyConnection, name: str, value: str) -> None:
    connection.execute("DELETE FROM meta.settings WHERE name = ?", [name])
    connection.execute("INSERT INTO meta.settings VALUES (?, ?)", [name, value])


def format_version(connection: DuckDBPyConnection, migrations: Sequence[str] = MIGRATIONS) -> int:
    """The format of an open database, 0 if it is empty. Refuses one that this release must not touch."""
    columns = connection.execute("""
        SELECT schema_name, table_name, column_name FROM duckdb_columns()
        WHERE database_name = current_database() AND NOT internal""").fetchall()
    if not columns:
        return 0
    has_settings = {("meta", "settings", "name"), ("meta", "settings", "value")}.issubset(columns)
    version = read_setting(connection, "format_version") if has_settings else None
    if not (isinstance(version, str) and version.isdecimal()):
        raise DatabaseError("it is a DuckDB file, but not turnscope's; choose another path with --db")
    if int(version) > len(migrations):
        raise DatabaseError(
            f"a newer release wrote it, in format {version}, and this one reads up to format {len(migrations)}; "
            "upgrade turnscope"
        )
    if (derivation := read_setting(connection, "derivation") or "").isdecimal() and int(derivation) > DERIVATION:
        raise DatabaseError("a newer release derived its turns, and this one would undo that; upgrade turnscope")
    return int(version)


def is_current(connection: DuckDBPyConnection, derived_tables: str) -> bool:
    return (
        format_version(connection) == len(MIGRATIONS)
        and read_setting(connection, "derived_tables") == _digest(derived_tables)
        and read_setting(connection, "views") == _digest(create_views())
    )


def upgrade(connection: DuckDBPyConnection, derived_tables: str, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Bring a new or older database up to date, entirely or not at all.

    `derived_tables` is SQL that replaces those tables with empty ones. It runs only if it has changed.
    """
    version = format_version(connection, migrations)
    connection.begin()
    try:
        for number, migration in enumerate(migrations[version:], version + 1):
            connection.execute(migration)
            write_setting(connection, "format_version", str(number))
            write_setting(connection, "views", "")
        if _run_if_changed(connection, "derived_tables", derived_tables):
            for outdated in ("derivation", "views"):
                write_setting(connection, outdated, "")
        _run_if_changed(connection, "views", create_views())
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def _run_if_changed(connection: DuckDBPyConnection, setting: str, statements: str) -> bool:
    if has_changed := read_setting(connection, setting) != _digest(statements):
        connection.execute(statements)
        write_setting(connection, setting, _digest(statements))
    return has_changed


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
