"""Looks at a file before it is opened for writing, which alone can change it."""

from pathlib import Path

import duckdb

from turnscope_schemas.errors import DatabaseError
from turnscope_schemas.format import format_version

# DuckDB checks each block as it reads it. Reading a larger file through would slow every start.
_READ_THROUGH_BYTES = 16 * 2**20

_DAMAGED = "it is damaged, and was left as it is; restore a backup, or choose another path with --db"
_EXPLANATIONS = {
    "not a valid DuckDB database": "it is damaged, or is no turnscope database; choose another path with --db",
    "with version number": "it is in a DuckDB format that this release cannot read; upgrade turnscope",
    "Could not set lock": "another program has it open; close that first",
    "Corrupt database file": _DAMAGED,
    "Could not read enough bytes": _DAMAGED,
}


def check_file(path: Path) -> None:
    """Refuse a file that is damaged, from a newer release, or not turnscope's. This process must not have it open."""
    if not path.exists():
        return
    quoted = str(path).replace("'", "''")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as connection:
            connection.execute(f"ATTACH '{quoted}' AS examined (TYPE duckdb, READ_ONLY); USE examined")
            format_version(connection)
            if path.stat().st_size <= _READ_THROUGH_BYTES:
                _read_through(connection)
    except DatabaseError as error:
        raise DatabaseError(f"{path}: {error}") from None
    except duckdb.Error as error:
        explanation = next((f"{text} " for sign, text in _EXPLANATIONS.items() if sign in str(error)), "")
        raise DatabaseError(f"{path}: {explanation}(DuckDB: {error})") from None


def _read_through(connection: duckdb.DuckDBPyConnection) -> None:
    tables = connection.execute("""
        SELECT schema_name, table_name FROM duckdb_tables()
        WHERE database_name = 'examined' AND schema_name IN ('facts', 'derived') AND estimated_size > 0""").fetchall()
    for schema, table in tables:
        name = table.replace('"', '""')
        connection.execute(f'SELECT max(hash(*COLUMNS(*))) FROM {schema}."{name}"').fetchall()
