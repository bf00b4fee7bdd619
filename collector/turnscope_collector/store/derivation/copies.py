"""Finds the events that several traces recorded, from the sightings that each trace has stored."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from turnscope_collector.assembly.copies.matching import CLOCK_SKEW_US, Pair, Sighting, candidates, same_events
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.derivation.stored_facts import StoredFacts
from turnscope_collector.store.rows import SightingRow
from turnscope_collector.store.sessions import derived_together
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Traces

_COLUMNS = SightingRow.__struct_fields__
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM {SightingRow.table} WHERE"
# Equal calls made at once are paired off together. Under a steady flood of them, the search would never end.
_ROUNDS = 4


class SharedEvents:
    """The events that some traces share with others, and the facts of those others. Only reading needs the database."""

    def __init__(self, tables: Tables, traces: Traces, trace_keys: Collection[int]) -> None:
        own = set(trace_keys)
        found = same_events(_pairs(tables, _stored(tables, f"trace_key {among(own)}")))
        found = [event for event in found if any(each.trace in own for each in event)]
        involved = {trace.key: trace for trace in traces.stored({each.trace for event in found for each in event})}
        self.events = [[(involved[each.trace].trace_id, each.span_id) for each in event] for event in found]
        self._facts = None
        if others := sorted(involved.keys() - own):
            groups = derived_together(tables, others)
            self._facts = StoredFacts(tables, traces.stored({*others, *groups}), groups)

    def steps(self) -> dict[str, dict[str, Step]]:
        return self._facts.steps() if self._facts else {}


def remove_sightings(tables: Tables, condition: str) -> set[Sighting]:
    query = f"DELETE FROM {SightingRow.table} WHERE {condition} RETURNING {', '.join(_COLUMNS)}"
    return {Sighting(*row) for row in tables.select(query)}


def add_sightings(tables: Tables, new: pa.Table, removed: set[Sighting]) -> set[int]:
    """Returns the traces to derive again, because a record of one of their events came, went or changed."""
    added = set(map(Sighting, *[new[name].to_pylist() for name in _COLUMNS]))
    pairs = _pairs(tables, added ^ removed, also=added)
    tables.insert(SightingRow.table, new)
    return {each.trace for pair in pairs for each in pair}


def _pairs(tables: Tables, wanted: set[Sighting], also: Collection[Sighting] = ()) -> set[Pair]:
    """The pairs that may be one event, among these sightings, those that they pair with, and so on."""
    known, reached = wanted.union(also), set(wanted)
    pairs: set[Pair] = set()
    for _ in range(_ROUNDS):
        if not wanted:
            break
        known |= _stored(tables, _alike(list(wanted)))
        pairs = {pair for pair in candidates(known, in_one_trace=False) if not reached.isdisjoint(pair)}
        wanted = {each for pair in pairs for each in pair} - reached
        reached |= wanted
    return pairs


def _alike(wanted: Sequence[Sighting]) -> str:
    """A condition that all their copies meet, and few other sightings."""
    calls, tools = [each for each in wanted if not each.is_tool], [each for each in wanted if each.is_tool]
    start, end = min([each.started_us for each in wanted]), max([each.ended_us for each in wanted])
    ids = {each.event_id for each in calls if each.event_id is not None}
    outputs = {each.output_tokens for each in calls if each.output_tokens is not None}
    replies = {each.reply for each in calls if each.reply is not None}
    has_no_id = "true" if any(each.event_id is None for each in calls) else "event_id IS NULL"
    is_lone = "true" if not all(each.is_in_a_run for each in tools) else "NOT is_in_a_run" if tools else "false"
    instrumentors = {each.instrumentor for each in wanted}
    is_anothers = f"instrumentor <> {min(instrumentors)}" if len(instrumentors) == 1 else "true"
    return f"""
        ended_us >= {start - CLOCK_SKEW_US} AND started_us <= {end + CLOCK_SKEW_US} AND (
            (NOT is_tool AND event_id {among(ids, "UBIGINT")})
            OR ({is_anothers} AND ended_us >= {start} AND started_us <= {end} AND CASE
                WHEN is_tool THEN {is_lone}
                ELSE {has_no_id} AND (output_tokens {among(outputs)} OR reply {among(replies)})
            END)
        )"""


def _stored(tables: Tables, condition: str) -> set[Sighting]:
    return {Sighting(*row) for row in tables.select(f"{_SELECT} {condition}")}
