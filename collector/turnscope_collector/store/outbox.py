"""Notes which traces changed, for a database whose contents are shipped elsewhere."""

import time
from collections.abc import Collection

from turnscope_collector.store.tables import Tables, among
from turnscope_schemas.format import read_setting

SETTING = "outbox"
"""Changes are noted while this setting is not blank."""


def note_changes(tables: Tables, trace_keys: Collection[int]) -> None:
    """Call this in the transaction that changes them, and before their rows in `facts.traces` are deleted."""
    if trace_keys and read_setting(tables.connection, SETTING):
        version = max(tables.last_key("meta.outbox", "version") + 1, time.time_ns() // 1000)
        tables.execute(
            f"INSERT INTO meta.outbox SELECT {version}, trace_key, trace_id FROM facts.traces"
            f" WHERE trace_key {among(trace_keys)}"
        )
