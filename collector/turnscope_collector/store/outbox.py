"""The queue of traces that changed and are not shipped yet. Only this module writes to it."""

import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.format import read_setting, write_setting

WAITING_TRACES = "SELECT trace_key FROM meta.outbox"

# Settings. Changes are noted while the destination is not blank.
_DESTINATION = "outbox"
_ERROR = "shipping_error"
_SOURCE = "shipping_source"


class Waiting(NamedTuple):
    trace_key: int
    trace_id: str
    version: int
    is_deleted: bool


def attach(tables: Tables, url: str) -> None:
    """Start noting changes. The first time, every trace is queued."""
    with tables.transaction():
        if not is_attached(tables):
            tables.execute("INSERT INTO meta.outbox SELECT 0, trace_key, trace_id FROM facts.traces")
        write_setting(tables.connection, _DESTINATION, url)
        set_error(tables, "")


def detach(tables: Tables) -> int:
    """Stop noting changes. Returns how many traces were still waiting."""
    with tables.transaction():
        waiting = count_waiting(tables)
        tables.execute("DELETE FROM meta.outbox")
        write_setting(tables.connection, _DESTINATION, "")
        set_error(tables, "")
    return waiting


def is_attached(tables: Tables) -> bool:
    return bool(read_setting(tables.connection, _DESTINATION))


def note_changes(tables: Tables, trace_keys: Collection[int]) -> None:
    """Call this in the transaction that changes them, and before their rows in `facts.traces` are deleted."""
    if trace_keys and is_attached(tables):
        version = max(tables.last_key("meta.outbox", "version") + 1, time.time_ns() // 1000)
        tables.execute(
            f"INSERT INTO meta.outbox SELECT {version}, trace_key, trace_id FROM facts.traces"
            f" WHERE trace_key {among(trace_keys)}"
        )


def note_deletions(tables: Tables, trace_ids: Collection[str]) -> None:
    """Queue the deletion of traces that this file has never held. Their keys are negative, as no stored trace's is."""
    rows = "SELECT 0, -place, trace_id FROM unnest(?::VARCHAR[]) WITH ORDINALITY AS deleted(trace_id, place)"
    tables.execute(f"INSERT INTO meta.outbox {rows}", [list(trace_ids)])


@contextmanager
def local_changes(tables: Tables) -> Iterator[None]:
    """What the block changes is not shipped. Use it within a transaction."""
    last_version = tables.last_key("meta.outbox", "version")
    yield
    tables.execute(f"DELETE FROM meta.outbox WHERE version > {last_version}")


def count_waiting(tables: Tables) -> int:
    [(count,)] = tables.select("SELECT count(DISTINCT trace_id) FROM meta.outbox")
    return int(count)


def oldest(tables: Tables, limit: int) -> list[Waiting]:
    query = f"""
        SELECT trace_key, trace_id, max(version), any_value(digest) IS NULL
        FROM meta.outbox LEFT JOIN facts.traces USING (trace_key, trace_id)
        WHERE trace_key IN ({WAITING_TRACES} ORDER BY version, trace_key LIMIT {limit})
        GROUP BY trace_key, trace_id"""
    return [Waiting(*row) for row in tables.select(query)]


def acknowledge(tables: Tables, shipped: Collection[Waiting]) -> None:
    """Take these off the queue. One that changed again since `oldest` returned it stays."""
    keys, version = [each.trace_key for each in shipped], max(each.version for each in shipped)
    tables.execute(f"DELETE FROM meta.outbox WHERE version <= {version} AND trace_key {among(keys)}")


def all_trace_keys(tables: Tables) -> list[int]:
    return [key for (key,) in tables.select("SELECT trace_key FROM facts.traces ORDER BY trace_key")]


def source_id(tables: Tables) -> int:
    """A random number that tells this database from the others that ship to the same place."""
    if not (source := read_setting(tables.connection, _SOURCE)):
        write_setting(tables.connection, _SOURCE, source := str(secrets.randbits(63)))
    return int(source)


def last_error(tables: Tables) -> str | None:
    return read_setting(tables.connection, _ERROR) or None


def set_error(tables: Tables, error: str) -> None:
    write_setting(tables.connection, _ERROR, error)
