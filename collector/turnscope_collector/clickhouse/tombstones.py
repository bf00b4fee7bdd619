"""Replaces rows with tombstones, along with the shared text that only they used.

A tombstone is an insert, so it reaches every shard and replica as any row does. Merges then drop what it replaced.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from turnscope_collector.clickhouse.counters import announce_change, checked_counters, set_counter
from turnscope_collector.clickhouse.literals import listed
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.tables import DECLARED, TRACE_TABLES
from turnscope_schemas.attributes import EVALUATION_EVENT

LONG_LISTS: dict[str, Any] = {"max_query_size": 2**30, "max_ast_elements": 10**8, "max_expanded_ast_elements": 10**8}

_KEY = "at_ns, trace_id, slot"
_BODY_KEYS = "arrayConcat(step.context_keys, [step.instructions_key, step.definitions_key])"


class Conditions(NamedTuple):
    """Which rows of each table go."""

    spans: str
    logs: str
    traces: str
    segments: str


def delete_traces(session: Session, trace_ids: Sequence[str]) -> None:
    if trace_ids:
        delete_rows(session, Conditions._make(f"trace_id IN {listed(trace_ids)}" for _ in Conditions._fields))


def delete_rows(session: Session, conditions: Conditions) -> None:
    """The segments go last: a deletion that was interrupted can then be found and run again."""
    sweeps = checked_counters(session).sweeps + 1
    # From here on, shippers send again whatever content they need, with a version above these tombstones'.
    set_counter(session, "sweeps", sweeps)
    facts = [("stored_spans FINAL", conditions.spans), ("stored_logs FINAL", conditions.logs)]
    steps = [("stored_segments FINAL ARRAY JOIN step", conditions.segments)]
    for table, key, orphans in (
        ("stored_fragments", "digest", _orphans(session, "digests", facts)),
        ("stored_bodies", "role, digest", _orphans(session, _BODY_KEYS, steps)),
    ):
        if orphans:
            _insert_tombstones(session, table, key, f"digest IN {listed(orphans)}", str(2 * sweeps - 1))
    derived = {table: conditions.spans if "span_id" in DECLARED[table] else conditions.traces for table in TRACE_TABLES}
    results = f"SELECT slot FROM stored_logs FINAL WHERE deleted = 0 AND event_name = '{EVALUATION_EVENT}'"
    if log_ids := session.values(f"{results} AND ({conditions.logs})", **LONG_LISTS):
        derived["stored_scores"] += f" OR ifNull(log_id, '') IN {listed(list(map(str, log_ids)))}"
    for table, condition in {"stored_spans": conditions.spans, "stored_logs": conditions.logs, **derived}.items():
        _insert_tombstones(session, table, _KEY, condition)
    _insert_tombstones(session, "stored_shipments", "source, trace_key, trace_id", conditions.traces)
    _insert_tombstones(session, "stored_segments", _KEY, conditions.segments)
    announce_change(session)


def _orphans(session: Session, digests: str, users: Sequence[tuple[str, str]]) -> list[int]:
    """The digests that only the rows to delete refer to. `users` pairs each table with the condition for those rows."""

    def used(test: str) -> set[int]:
        query = f"SELECT DISTINCT arrayJoin({digests}) AS used FROM {{}} WHERE deleted = 0 AND {test} ({{}})"
        return {each for user in users for each in session.values(query.format(*user), **LONG_LISTS)}

    candidates = used("")
    return sorted(candidates - used(f"used IN {listed(list(candidates))} AND NOT")) if candidates else []


def _insert_tombstones(session: Session, table: str, key: str, condition: str, version: str = "version + 1") -> None:
    rows = f"SELECT {key}, toUInt64({version}), toUInt8(1) FROM {table} FINAL WHERE deleted = 0 AND ({condition})"
    session.execute(f"INSERT INTO {table} ({key}, version, deleted) {rows}", **LONG_LISTS)
