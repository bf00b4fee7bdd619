"""Puts all that a database holds in order of age.

A unit is kept or dropped whole: a conversation, a trace with no turn in it, or a log record with no trace. Its age is
that of its latest moment, and its weight is about its number of spans and log records.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from turnscope_collector.store.maintenance.selection import UNTRACED, Selection, of_conversations
from turnscope_collector.store.tables import Tables

END_OF_TIME_US = 2**63 - 1

_LOGGED_US = "(coalesce(nullif(time_ns, 0), observed_ns) // 1000)::BIGINT"

_UNITS = f"""
    WITH bundles AS (
        SELECT unnest(from_json(?, '[{{"conversation_id": "VARCHAR", "bundle": "VARCHAR"}}]'), recursive := true)
    ),
    records AS (
        SELECT trace_key, (greatest(start_ns, end_ns) // 1000)::BIGINT AS at_us FROM facts.spans
        UNION ALL
        SELECT trace_key, {_LOGGED_US} FROM facts.logs WHERE trace_key NOT IN ({UNTRACED})
    ),
    units AS (
        SELECT
            list(DISTINCT conversation_id) AS conversation_ids, NULL::BIGINT AS loose_trace,
            epoch_us(max(greatest(started_at, ended_at))) AS at_us, sum(greatest(step_count, 1)) AS weight,
            bool_or(trace_key IN (SELECT trace_key FROM meta.outbox)) AS is_unshipped
        FROM derived.segments LEFT JOIN bundles USING (conversation_id)
        GROUP BY coalesce(bundle, conversation_id)
        UNION ALL
        SELECT NULL, trace_key, max(at_us), count(*), trace_key IN (SELECT trace_key FROM meta.outbox)
        FROM records ANTI JOIN derived.segments USING (trace_key)
        GROUP BY trace_key
        UNION ALL
        SELECT NULL, NULL, {_LOGGED_US}, 1, trace_key IN (SELECT trace_key FROM meta.outbox)
        FROM facts.logs WHERE trace_key IN ({UNTRACED})
    )"""


class Tally(NamedTuple):
    weight: int
    """Of the units that may be dropped."""
    unshipped: int
    """How many may not."""


class Ages:
    def __init__(self, tables: Tables, before_us: int, keep_traces_whole: bool = False) -> None:
        """Covers the units that ended before `before_us`. The derived rows must be up to date.

        With `keep_traces_whole`, conversations that share a trace make one unit.
        """
        self._tables = tables
        self._before_us = before_us
        bundles = _bundles(_sharers(tables)) if keep_traces_whole else {}
        self._bundles = msgspec.json.encode([{"conversation_id": a, "bundle": b} for a, b in bundles.items()]).decode()

    def tally(self) -> Tally:
        [(weight, unshipped)] = self._tables.select(
            f"""{_UNITS}
            SELECT coalesce(sum(weight) FILTER (NOT is_unshipped), 0), count(*) FILTER (is_unshipped)
            FROM units WHERE at_us < {self._before_us}""",
            [self._bundles],
        )
        return Tally(weight, unshipped)

    def oldest(self, weight: int) -> tuple[Selection, int]:
        """The oldest units that may be dropped, as few as reach this weight, and what they weigh."""
        [(conversation_ids, loose_traces, last_log_us, found)] = self._tables.select(
            f"""{_UNITS}
            SELECT
                flatten(list(conversation_ids)),
                list(loose_trace) FILTER (loose_trace IS NOT NULL),
                max(at_us) FILTER (conversation_ids IS NULL AND loose_trace IS NULL),
                coalesce(sum(weight), 0)
            FROM (
                FROM units WHERE at_us < {self._before_us} AND NOT is_unshipped
                QUALIFY sum(weight) OVER (ORDER BY at_us ROWS UNBOUNDED PRECEDING) - weight < {weight}
            )""",
            [self._bundles],
        )
        selection = of_conversations(self._tables, conversation_ids or ())
        return selection._replace(
            whole_traces=selection.whole_traces.union(loose_traces or ()),
            untraced_logs="false" if last_log_us is None else f"{_LOGGED_US} <= {last_log_us}",
        ), found


def _sharers(tables: Tables) -> list[list[str]]:
    query = """
        SELECT list(DISTINCT conversation_id) FROM derived.segments
        GROUP BY trace_key HAVING min(conversation_id) <> max(conversation_id)"""
    return [conversation_ids for (conversation_ids,) in tables.select(query)]


def _bundles(groups: Iterable[list[str]]) -> dict[str, str]:
    """Joins the groups that overlap, and maps each member to one that stands for them all."""
    leaders: dict[str, str] = {}

    def leader(member: str) -> str:
        while (above := leaders.setdefault(member, member)) != member:
            leaders[member] = leaders[above]
            member = above
        return member

    for first, *others in groups:
        for other in others:
            leaders[leader(other)] = leader(first)
    return {member: leader(member) for member in list(leaders)}
