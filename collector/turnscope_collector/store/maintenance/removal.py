"""Takes rows out of the tables. All of this runs on the writer's thread."""

from turnscope_collector.store.ingest.transactions import Ingest, Memory
from turnscope_collector.store.maintenance.selection import UNTRACED, Selection
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.tables import Tables, among

_SHARED_TABLES = {"facts": ("contents", "content_key"), "derived": ("bodies", "body_key")}
"""In each schema, the table that keeps things once for many rows."""


def catch_up(ingest: Ingest) -> None:
    while ingest.is_behind:
        ingest.catch_up()


def remove(tables: Tables, memory: Memory, selection: Selection) -> None:
    """Call this in a transaction of `Store.change`. What is left of a shared trace is derived at the next catch-up."""
    if tables.select(f"FROM facts.logs WHERE trace_key IN ({UNTRACED}) AND {selection.untraced_logs} LIMIT 1"):
        note_changes(tables, [key for (key,) in tables.select(UNTRACED)])
    memory.derived.remove([*selection.whole_traces, *selection.shares])
    tables.execute(f"DELETE FROM facts.spans WHERE {selection.spans}")
    tables.execute(f"DELETE FROM facts.logs WHERE {selection.logs}")
    tables.execute(f"DELETE FROM facts.traces WHERE trace_key {among(selection.whole_traces)}")
    tables.execute(f"INSERT INTO derived.stale_traces FROM (SELECT unnest({list(selection.shares)}::BIGINT[]))")


def sweep(tables: Tables) -> None:
    """Delete the shared text that nothing refers to any more. Call this within `Store.change`."""
    for schema, (table, key) in _SHARED_TABLES.items():
        used = " UNION ALL ".join(_references(tables, schema, table))
        tables.execute(f"""
            DELETE FROM {schema}.{table} WHERE {key} IN (
                SELECT {key} FROM {schema}.{table} ANTI JOIN (SELECT DISTINCT * FROM ({used})) used({key}) USING ({key})
            )""")


def _references(tables: Tables, schema: str, shared_table: str) -> list[str]:
    """Read from the catalog, so that a column which a migration adds is never overlooked."""
    columns = tables.select(
        """
        SELECT table_name, column_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE database_name = current_database() AND schema_name = ? AND table_name <> ?
            AND column_name SIMILAR TO '.*_keys?' AND column_name NOT IN ('trace_key', 'segment_key')""",
        [schema, shared_table],
    )
    return [
        f"SELECT {f'unnest({column}::BIGINT[])' if column.endswith('s') else column} FROM {schema}.{table}"
        for table, column in columns
    ]
