"""Has everything derived again."""

from turnscope_collector.store.tables import Tables


def mark_all_stale(tables: Tables) -> None:
    tables.execute("DELETE FROM derived.stale_traces")
    tables.execute("INSERT INTO derived.stale_traces SELECT trace_key FROM facts.traces WHERE trace_id <> ''")


def invalidate_bodies(tables: Tables) -> None:
    """No message will be recognised as stored, so each is made anew. A sweep then removes the old ones."""
    tables.execute("UPDATE derived.bodies SET digest = hash(digest, body_key)")
