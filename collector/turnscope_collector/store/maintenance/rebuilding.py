"""Derives everything again from the facts.

The work to do is noted in the database first, so whoever reads it next finishes a rebuild that was interrupted.
"""

import time

from turnscope_collector.store.derivation.staleness import invalidate_bodies, mark_all_stale
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance import removal
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables

_STEP_SECONDS = 1


def start(store: Store) -> int:
    """Returns how many traces there are to derive."""

    def run(ingest: Ingest) -> int:
        with ingest.tables.transaction():
            mark_all_stale(ingest.tables)
            invalidate_bodies(ingest.tables)
        return _left(ingest.tables)

    return store.change(run)


def advance(store: Store) -> int:
    """Work for a moment. Returns how many traces are left."""

    def run(ingest: Ingest) -> int:
        deadline = time.monotonic() + _STEP_SECONDS
        ingest.catch_up()
        while ingest.is_behind and time.monotonic() < deadline:
            ingest.catch_up()
        if not (left := _left(ingest.tables)):
            removal.sweep(ingest.tables)
        return left

    return store.change(run)


def _left(tables: Tables) -> int:
    [(count,)] = tables.select("SELECT count(*) FROM derived.stale_traces")
    return int(count)
