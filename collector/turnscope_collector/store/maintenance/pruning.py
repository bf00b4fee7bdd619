"""Drops the oldest data, in rounds between which ingest goes on."""

import threading
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial

from turnscope_collector.store import outbox
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.maintenance import ages, removal
from turnscope_collector.store.maintenance.ages import END_OF_TIME_US, Rule
from turnscope_collector.store.maintenance.source import reading
from turnscope_collector.store.maintenance.tasks import Counts, Pruned
from turnscope_collector.store.store import Store

_ROUND_WEIGHT = 20_000
# Each round scans a few columns from end to end, so with no limit on their number the time would be quadratic.
_MOST_ROUNDS = 40


def prune(store: Store, before: datetime, dry_run: bool = False) -> Pruned:
    """Drop what ended before this moment, from wherever it was shipped too."""
    rule = Rule(_microseconds(before))
    with reading(store) as tables:
        weight, unshipped = ages.tally(tables, rule)
        _, continued = ages.count_continued(tables, ages.ended_before(rule.before_us))
        marked = ages.count_marked(tables, rule.before_us)
        if dry_run:
            return Pruned(ages.oldest(tables, rule, weight)[0].count(), unshipped, continued, marked)
    return Pruned(_drop(store, rule, weight)[0], unshipped, continued, marked)


def trim_by_age(store: Store, before: datetime, by_turn: bool = False, stop: threading.Event | None = None) -> Counts:
    rule = Rule(_microseconds(before), by_turn, is_local=True)
    with reading(store) as tables:
        weight = ages.tally(tables, rule).weight
    return _drop(store, rule, weight, stop)[0]


def trim_by_share(store: Store, share: float, stop: threading.Event | None = None) -> Counts:
    """Drop whole conversations, but none that is among the newer half of what stays. Then drop the oldest turns."""
    any_turn = Rule(END_OF_TIME_US, by_turn=True, is_local=True)
    with reading(store) as tables:
        if not (total := ages.tally(tables, any_turn).weight):
            return Counts()
        wanted = max(round(total * share), 1)
        recent_us = ages.moment_after(tables, any_turn, (total + wanted) // 2 + 1)
    counts, dropped = _drop(store, Rule(recent_us, is_local=True), wanted, stop)
    return counts + _drop(store, any_turn, wanted - dropped, stop)[0]


def _drop(store: Store, rule: Rule, weight: int, stop: threading.Event | None = None) -> tuple[Counts, int]:
    """Returns what went, and its weight. `weight` is a limit, or a stream of old spans could keep this going."""
    each_round = max(_ROUND_WEIGHT, weight // _MOST_ROUNDS)
    total, dropped = Counts(), 0
    try:
        while dropped < weight and not (stop and stop.is_set()):
            counts, found = removal.in_transaction(store, partial(_round, rule, min(each_round, weight - dropped)))
            if not found:
                break
            total, dropped = total + counts, dropped + found
    finally:
        if dropped:
            store.change(lambda ingest: removal.sweep(ingest.tables))
    return total, dropped


def _round(rule: Rule, weight: int, ingest: Ingest) -> tuple[Counts, int]:
    """Chooses on the writer's thread, so that a conversation which has just gone on is safe."""
    selection, found = ages.oldest(ingest.tables, rule, weight)
    continued, cut_turns = ages.count_continued(ingest.tables, selection.turns)
    counts = selection.count() + Counts(conversations=-continued, cut_turns=cut_turns)
    with outbox.local_changes(ingest.tables) if rule.is_local else nullcontext():
        removal.remove(ingest, selection)
    return counts, found


def _microseconds(moment: datetime) -> int:
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
