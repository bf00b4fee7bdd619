"""Takes rows out of the tables, on the writer's thread."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from turnscope_collector.store.database import STORAGE_ERRORS
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance.selection import Selection
from turnscope_collector.store.maintenance.source import NO_TRACE
from turnscope_collector.store.sessions import note_removal
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.errors import UnavailableError

Result = TypeVar("Result")

_DICTIONARIES = {"facts": ("contents", "content_key"), "derived": ("bodies", "body_key")}
"""In each schema, the table that keeps things once for many rows, and its key."""
_OTHER_KEYS = ("trace_key", "segment_key", "text_key")
_TRACES_A_STEP = 5000


def in_transaction(store: Store, change: Callable[[Ingest], Result]) -> Result:
    """Derives what is pending first, if it can. If it cannot, deleting may be the very cure, so it goes on."""

    def run(ingest: Ingest) -> Result:
        with suppress(*STORAGE_ERRORS):
            while ingest.is_behind:
                ingest.catch_up()
        with ingest.transaction():
            return change(ingest)

    with suppress(UnavailableError):
        store.catch_up()
    return store.change(run)


def remove(ingest: Ingest, selection: Selection) -> None:
    """What is left of a trace is marked stale, and derived at the next catch-up."""
    tables, logs = ingest.tables, selection.log_condition()
    logged = tables.select(f"SELECT trace_key FROM facts.logs WHERE {logs} EXCEPT {NO_TRACE}")
    whole = set(map(int, selection.traces))
    changed = sorted(whole.union(map(int, selection.spans), (key for (key,) in logged)), reverse=True)
    # Newest first, so that no turn is linked again only to be removed in the next step.
    for start in range(0, len(changed), _TRACES_A_STEP):
        ingest.state.derived.remove(changed[start : start + _TRACES_A_STEP])
    note_removal(tables, whole)
    tables.execute(f"DELETE FROM facts.spans WHERE {selection.span_condition()}")
    tables.execute(f"DELETE FROM facts.logs WHERE {logs}")
    tables.execute(f"DELETE FROM facts.traces WHERE trace_key {among(whole)}")
    is_changed = f"trace_key {among(changed)}"
    tables.execute(f"DELETE FROM derived.stale_traces WHERE {is_changed}")
    tables.execute(f"INSERT INTO derived.stale_traces SELECT trace_key FROM facts.traces WHERE {is_changed}")
    # At once, since a finding may quote a turn that has just gone.
    while ingest.state.findings.notes:
        ingest.state.findings.update_a_batch()


def sweep(tables: Tables) -> None:
    """Delete the shared text that nothing refers to any more. On a store, call this within `Store.change`."""
    for schema, (table, key) in _DICTIONARIES.items():
        used = " UNION ALL ".join(_references(tables, schema, table))
        tables.execute(f"""
            DELETE FROM {schema}.{table} WHERE {key} IN (
                SELECT {key} FROM {schema}.{table} ANTI JOIN (SELECT DISTINCT * FROM ({used})) used({key}) USING ({key})
            )""")
    tables.sweep_pieces()


def _references(tables: Tables, schema: str, dictionary: str) -> list[str]:
    """Read from the catalog, so that a column which a migration adds is never overlooked."""
    columns = tables.select(
        f"""
        SELECT table_name, column_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE database_name = current_database() AND schema_name = ? AND table_name <> ?
            AND column_name SIMILAR TO '.*_keys?' AND column_name NOT IN {_OTHER_KEYS}""",
        [schema, dictionary],
    )
    return [
        f"SELECT {f'unnest({column}::BIGINT[])' if column.endswith('s') else column} FROM {schema}.{table}"
        for table, column in columns
    ]
