"""Opens the DuckDB file, with no access to other files, the network or extensions."""

from contextlib import suppress
from pathlib import Path

import duckdb

from turnscope_collector.store.content.sql_functions import USE_PYTHON_FUNCTIONS, register_functions
from turnscope_schemas.errors import DatabaseError

Connection = duckdb.DuckDBPyConnection

STORAGE_ERRORS = (duckdb.OperationalError, duckdb.FatalException, OSError)
"""The machine's fault and not the data's: a full disk, say."""
MEMORY_ERRORS = (duckdb.OutOfMemoryException, MemoryError)
"""Less work at once may succeed."""

CATALOG = "turnscope"
"""Attached under a fixed name, because a file called `facts.duckdb` would otherwise shadow the schema `facts`."""

# Small row groups let a look-up of recent rows skip the old ones, and make checkpoints short. Each of their columns
# starts a block, so small blocks waste less.
LAYOUT = "ROW_GROUP_SIZE 16384, BLOCK_SIZE 131072, STORAGE_VERSION 'v2.0.0'"

_MAX_MEMORY_BYTES = 2 * 10**9

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    # A checkpoint writes each table's unfinished row group again, so frequent ones cost time and leave holes.
    "checkpoint_threshold": "64MB",
    # Otherwise the allocator keeps hundreds of megabytes that a checkpoint has finished with.
    "allocator_flush_threshold": "16MB",
    "allocator_bulk_deallocation_flush_threshold": "16MB",
}


class Database:
    """The caller must hold the ownership lock."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        remove_spill_files(path)
        # A reader writes nowhere else, so with this folder it needs no private umask.
        with suppress(OSError):
            if read_only:
                Path(f"{path}.tmp").mkdir(0o700)
        self._root = duckdb.connect(config={**_CONFIG, "temp_directory": f"{path}.tmp"})
        options = "READ_ONLY" if read_only else LAYOUT
        quoted = str(path).replace("'", "''")
        try:
            _limit_memory(self._root)
            self._root.execute(f"ATTACH '{quoted}' AS {CATALOG} (TYPE duckdb, {options})")
            register_functions(self._root, self._plain_connection)
            self._root.execute("SET GLOBAL python_enable_replacements = false")
            self._root.execute("SET allowed_configs = ['memory_limit', 'checkpoint_on_detach']")
            self._root.execute("SET enable_external_access = false; SET lock_configuration = true")
        except duckdb.Error as error:
            self.close()
            raise DatabaseError(f"{path}: {error}") from None

    def connect(self) -> Connection:
        """A connection for one thread."""
        return self._plain_connection().execute(USE_PYTHON_FUNCTIONS)

    def _plain_connection(self) -> Connection:
        return self._root.cursor().execute(f"USE {CATALOG}")

    def abandon(self) -> None:
        """Stop using the file, and write nothing more to it."""
        self._root.execute(f"SET GLOBAL checkpoint_on_detach = 'DISABLED'; DETACH {CATALOG}")

    def close(self) -> None:
        self._root.close()
        with suppress(OSError):
            Path(f"{self.path}.tmp").rmdir()


def has_readers(writer: Connection) -> bool:
    # The two that are always open are the root and the writer.
    [(connections,)] = writer.execute("FROM duckdb_connection_count()").fetchall()
    return bool(connections > 2)


def remove_spill_files(path: Path) -> None:
    """A process that was killed during a query leaves them behind, with text that no delete would reach."""
    folder = Path(f"{path}.tmp")
    with suppress(OSError):
        for file in folder.glob("duckdb_temp_*"):
            file.unlink()
        folder.rmdir()


def drop_cached_blocks(writer: Connection) -> None:
    """DuckDB keeps each block that it writes until it meets its memory limit. Drop them, just after a checkpoint."""
    is_checkpointed = f"FROM pragma_database_size() WHERE database_name = '{CATALOG}' AND wal_size = '0 bytes'"
    with suppress(duckdb.Error):
        if writer.execute(is_checkpointed).fetchall() and not has_readers(writer):
            try:
                writer.execute("SET memory_limit = '32MB'")
            finally:
                _limit_memory(writer)


def _limit_memory(connection: Connection) -> None:
    """For all queries and writes together. Past the limit DuckDB spills to disk, or fails the query."""
    # DuckDB's default is 80% of the machine or container, which leaves the rest of turnscope too little.
    connection.execute("RESET memory_limit; SELECT parse_formatted_bytes(current_setting('memory_limit'))")
    [(default,)] = connection.fetchall()
    connection.execute(f"SET memory_limit = '{min(_MAX_MEMORY_BYTES, default // 2)}B'")
