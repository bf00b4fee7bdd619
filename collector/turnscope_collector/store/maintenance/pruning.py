"""Drops the oldest data, in rounds between which ingest goes on."""

import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from turnscope_collector.store import outbox
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance import removal
from turnscope_collector.store.maintenance.ages import END_OF_TIME_US, Ages
from turnscope_collector.store.maintenance.reading import reading
from turnscope_collector.store.maintenance.tasks import Amount, Removal
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables

_ROUND_WEIGHT = 20_000
# Each round scans a few columns from end to end, so with no limit on their number the time would be quadratic.
_MOST_ROUNDS = 40


class _Order(NamedTuple):
    before_us: int
    is_local: bool
    """Only this file is being trimmed: a copy that was shipped elsewhere must stay as it is."""

    def ages(self, tables: Tables) -> Ages:
        # Part of a trace, shipped again some day, would replace the whole of it.
        keep_traces_whole = self.is_local and outbox.is_attached(tables)
        return Ages(tables, self.before_us, keep_traces_whole)


def preview(store: Store, before: datetime) -> Removal:
    with reading(store) as tables:
        ages = Ages(tables, _microseconds(before))
        weight, unshipped = ages.tally()
        selection, _ = ages.oldest(weight)
        return Removal(selection.amount(tables), unshipped)


def prune(store: Store, before: datetime) -> Removal:
    """Drop what ended before this moment, from wherever it was shipped too."""
    return _drop(store, _Order(_microseconds(before), is_local=False))


def trim_by_age(store: Store, before: datetime, stopped: threading.Event | None = None) -> Amount:
    return _drop(store, _Order(_microseconds(before), is_local=True), stopped=stopped).amount


def trim_by_share(store: Store, share: float, stopped: threading.Event | None = None) -> Amount:
    return _drop(store, _Order(END_OF_TIME_US, is_local=True), share, stopped).amount


def _drop(store: Store, order: _Order, share: float = 1, stopped: threading.Event | None = None) -> Removal:
    with reading(store) as tables:
        weight, unshipped = order.ages(tables).tally()
    if not weight:
        return Removal(Amount(), unshipped)
    # Fixed at the start, or a stream of old spans could keep this going for ever.
    left = max(round(weight * share), 1)
    each_round = max(_ROUND_WEIGHT, left // _MOST_ROUNDS)
    total = Amount()
    try:
        while left > 0 and not (stopped and stopped.is_set()):
            store.catch_up()
            amount, dropped = store.change(partial(_round, order, min(each_round, left)))
            total, left = total + amount, left - dropped if dropped else 0
    finally:
        store.change(lambda ingest: removal.sweep(ingest.tables))
    return Removal(total, unshipped)


def _round(order: _Order, weight: int, ingest: Ingest) -> tuple[Amount, int]:
    """Chooses on the writer's thread, so that a conversation which has just gone on is safe."""
    removal.catch_up(ingest)
    tables = ingest.tables
    with ingest.transaction() as memory:
        selection, dropped = order.ages(tables).oldest(weight)
        amount = selection.amount(tables)
        noted = tables.last_key("meta.outbox", "version")
        removal.remove(tables, memory, selection)
        if order.is_local:
            tables.execute(f"DELETE FROM meta.outbox WHERE version > {noted}")
    return amount, dropped


def _microseconds(moment: datetime) -> int:
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
