"""Opens the DuckDB file, with every door to the rest of the machine shut."""

from pathlib import Path

import duckdb

from turnscope_schemas.errors import DatabaseError

Connection = duckdb.DuckDBPyConnection

CATALOG = "turnscope"
"""Attached under a fixed name, because a file called `facts.duckdb` would otherwise shadow the schema `facts`."""

# Small row groups let a look-up of recent rows skip the old ones, and make checkpoints short. Each of their columns
# starts a block, so small blocks waste less.
_LAYOUT = "ROW_GROUP_SIZE 16384, BLOCK_SIZE 131072, STORAGE_VERSION 'v2.0.0'"

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    # A checkpoint writes each table's unfinished row group again, so frequent ones cost time and leave holes.
    "checkpoint_threshold": "64MB",
}


class Database:
    """The caller must hold the ownership lock."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._root = duckdb.connect(config={**_CONFIG, "temp_directory": f"{path}.tmp"})
        options = "READ_ONLY" if read_only else _LAYOUT
        quoted = str(path).replace("'", "''")
        try:
            self._root.execute(f"ATTACH '{quoted}' AS {CATALOG} (TYPE duckdb, {options})")
            self._root.execute("SET GLOBAL python_enable_replacements = false")
            self._root.execute("SET enable_external_access = false; SET lock_configuration = true")
        except duckdb.Error as error:
            self._root.close()
            raise DatabaseError(f"{path}: {error}") from None

    def connect(self) -> Connection:
        """A connection for one thread."""
        connection = self._root.cursor()
        connection.execute(f"USE {CATALOG}")
        return connection

    def close(self) -> None:
        self._root.close()
