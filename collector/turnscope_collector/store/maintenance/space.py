"""Measures the database's file, and frees the blocks that deleted rows took, for new rows to use."""

from pathlib import Path

from turnscope_collector.store.maintenance.tasks import Size
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.format import read_setting, write_setting

# A checkpoint drops and merges row groups, but never shrinks one, so a small table keeps its deleted rows.
_FEW_ROW_GROUPS_ROWS = 4 * 16_384
_WORTH_REWRITING = 0.1


def measure(tables: Tables, path: Path) -> Size:
    [(used,)] = tables.select(
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = current_database()"
    )
    return Size(_length(path), used, _length(Path(f"{path}.wal")))


def checkpoint(tables: Tables) -> None:
    with tables.transaction():
        # DuckDB skips a checkpoint when its log is empty, even if the last one kept deleted rows for a query.
        write_setting(tables.connection, "format_version", read_setting(tables.connection, "format_version") or "")
    tables.execute("CHECKPOINT")


def reclaim(store: Store) -> None:
    store.run(checkpoint)
    if sparse := store.run(_small_sparse_tables):
        store.change(lambda ingest: _rewrite(ingest.tables, sparse))


def holds_deleted_facts(tables: Tables) -> bool:
    """Whether many deleted facts still take up room, as they do until the queries that could see them end."""
    counts = [(stored, live) for table, stored, live in _row_counts(tables) if table in ("facts.spans", "facts.logs")]
    return _is_sparse(*map(sum, zip(*counts, strict=True)))


def _small_sparse_tables(tables: Tables) -> list[str]:
    counts = _row_counts(tables)
    return [table for table, stored, live in counts if stored <= _FEW_ROW_GROUPS_ROWS and _is_sparse(stored, live)]


def _is_sparse(stored: int, live: int) -> bool:
    return stored - live > stored * _WORTH_REWRITING


def _row_counts(tables: Tables) -> list[tuple[str, int, int]]:
    """Each table, with the rows it stores and how many of those are not deleted."""
    stored = tables.select("""
        SELECT schema_name || '.' || table_name, estimated_size FROM duckdb_tables()
        WHERE database_name = current_database() AND schema_name IN ('facts', 'derived')""")
    return [(table, rows, tables.select(f"SELECT count(*) FROM {table}")[0][0]) for table, rows in stored]


def _rewrite(tables: Tables, names: list[str]) -> None:
    """One table at a time, since for a moment each is in the file twice."""
    for table in names:
        with tables.transaction():
            last_row = tables.last_key(table, "rowid")
            tables.execute(f"INSERT INTO {table} FROM {table}")
            tables.execute(f"DELETE FROM {table} WHERE rowid <= {last_row}")
        tables.execute("CHECKPOINT")


def _length(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
