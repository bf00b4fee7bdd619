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


def check_file(path: Path) -> int:
    """Refuse a file that is damaged, from a newer release, or not turnscope's. This process must not have it open.

    Returns its format, which is 0 if there is no file yet.
    """
    if not path.exists():
        return 0
    quoted = str(path).replace("'", "''")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as connection:
            connection.execute(f"ATTACH '{quoted}' AS examined (TYPE duckdb, READ_ONLY); USE examined")
            version = format_version(connection)
            # A format 1 file is never written, and a small one can hold gigabytes of compressed text.
            if version > 1 and path.stat().st_size <= _READ_THROUGH_BYTES:
                _read_through(connection)
            return version
    except DatabaseError as error:
        raise DatabaseError(f"{path}: {error}") from None
    except duckdb.Error as error:
        raise DatabaseError(f"{path}: {explained(error)}") from None


def explained(error: duckdb.Error) -> str:
    explanation = next((f"{text} " for sign, text in _EXPLANATIONS.items() if sign in str(error)), "")
    return f"{explanation}(DuckDB: {error})"


def _read_through(connection: duckdb.DuckDBPyConnection) -> None:
    tables = connection.execute("""
        SELECT schema_name, table_name FROM duckdb_tables()
        WHERE database_name = 'examined' AND schema_name IN ('facts', 'derived') AND estimated_size > 0""").fetchall()
    for schema, table in tables:
        name = table.replace('"', '""')
        connection.execute(f'SELECT max(hash(*COLUMNS(*))) FROM {schema}."{name}"').fetchall()
