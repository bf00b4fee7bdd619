"""Puts all that a database holds in order of age.

A unit is kept or dropped whole: a conversation or a turn, a trace with no turn in it, or a log record with no trace.
Its age is that of its latest moment, and its weight is about its number of spans and log records. What belongs to a
conversation with a mark is no unit, so it is never dropped.
"""

from typing import NamedTuple

from turnscope_collector.store import outbox
from turnscope_collector.store.maintenance.selection import Selection, of_turns
from turnscope_collector.store.maintenance.source import NO_TRACE, LocalSource
from turnscope_collector.store.sessions import JOINED_MEMBERS
from turnscope_collector.store.tables import Tables, among

END_OF_TIME_US = 2**63 - 1

_LOGGED_US = "(coalesce(nullif(time_ns, 0), observed_ns) // 1000)::BIGINT"
_ENDED_US = "epoch_us(greatest(started_at, ended_at))"
_MARKS = "scores WHERE source = 'mark' AND conversation_id IS NOT NULL"
_IS_MARKED = f"conversation_id IN (SELECT conversation_id FROM {_MARKS})"
_SCORING_THE_MARKED = f"""
    SELECT trace_key FROM facts.traces WHERE trace_id IN (SELECT carrier_trace_id FROM scores WHERE {_IS_MARKED})"""
_SERVING_TURNS = f"""
    SELECT trace_key FROM facts.traces JOIN {JOINED_MEMBERS} USING (digest)
    WHERE session_digest IN (
        SELECT session_digest FROM facts.session_members JOIN facts.traces USING (digest)
        SEMI JOIN derived.segments USING (trace_key)
        UNION ALL SELECT digest FROM facts.session_members WHERE digest <> session_digest
    )"""
"""The traces that go when their session's turns do, whether or not they hold one."""


class Rule(NamedTuple):
    """What may be dropped."""

    before_us: int
    by_turn: bool = False
    """Old turns go even if their conversation has gone on."""
    is_local: bool = False
    """Only this file is trimmed: what was shipped from it must stay as it is."""


class Tally(NamedTuple):
    weight: int
    """Of the units that may be dropped."""
    unshipped: int
    """How many are old enough, but wait to be shipped."""


def tally(tables: Tables, rule: Rule) -> Tally:
    totals = "coalesce(sum(weight) FILTER (NOT is_unshipped), 0), count(*) FILTER (is_unshipped)"
    return Tally(*tables.select(f"SELECT {totals} FROM ({_units(tables, rule)})")[0])


def oldest(tables: Tables, rule: Rule, weight: int) -> tuple[Selection, int]:
    """The oldest units that may be dropped, as few as reach this weight, and what they weigh."""
    [(segment_keys, trace_keys, log_digests, found)] = tables.select(f"""
        SELECT
            flatten(list(segment_keys)), list(trace_key) FILTER (trace_key IS NOT NULL),
            list(log_digest) FILTER (log_digest IS NOT NULL), coalesce(sum(weight), 0)
        FROM ({_oldest_units(tables, rule, weight)})""")
    selection = of_turns(LocalSource(tables), f"segment_key {among(segment_keys or ())}")
    selection.traces.update(trace_keys or ())
    selection.logs.update(log_digests or ())
    return selection, found


def moment_after(tables: Tables, rule: Rule, weight: int) -> int:
    """When the oldest units that reach this weight had all ended, in microseconds."""
    return tables.last_key(f"({_oldest_units(tables, rule, weight)})", "at_us")


def count_continued(tables: Tables, turns: str) -> tuple[int, int]:
    """How many conversations have other turns besides these, and how many of these turns they hold."""
    [(conversations, continued)] = tables.select(f"""
        SELECT count(DISTINCT conversation_id), count(DISTINCT turn_digest) FROM derived.segments
        WHERE {turns} AND conversation_id IN (SELECT conversation_id FROM derived.segments WHERE NOT ({turns}))""")
    return conversations, continued


def count_marked(tables: Tables, before_us: int) -> int:
    """How many conversations are old enough to go, and stay because they have a mark."""
    query = f"SELECT 1 FROM derived.segments WHERE {_IS_MARKED} GROUP BY conversation_id HAVING max({_ENDED_US}) < ?"
    return len(tables.select(query, [before_us]))


def ended_before(before_us: int) -> str:
    """A condition on the segments."""
    return f"{_ENDED_US} < {before_us}"


def _oldest_units(tables: Tables, rule: Rule, weight: int) -> str:
    return f"""
        FROM ({_units(tables, rule)}) WHERE NOT is_unshipped
        QUALIFY sum(weight) OVER (ORDER BY at_us, last_key ROWS UNBOUNDED PRECEDING) - weight < {weight}"""


def _units(tables: Tables, rule: Rule) -> str:
    # The records of a session with telemetry cannot be told apart by turn.
    in_session = f"trace_key IN (SELECT trace_key FROM facts.traces SEMI JOIN {JOINED_MEMBERS} USING (digest))"
    unit = f"if({in_session}, hash(conversation_id), turn_digest)" if rule.by_turn else "conversation_id"
    # Part of a trace, shipped again some day, would replace the whole of it. So its turns wait for its newest.
    group = "trace_key" if rule.is_local and outbox.is_attached(tables) else "unit"
    is_waiting = f"trace_key IN ({outbox.WAITING_TRACES})"
    return f"""
        WITH traces AS (
            SELECT trace_key, max(at_us) AS at_us, count(*) AS weight
            FROM (
                SELECT trace_key, (greatest(start_ns, end_ns) // 1000)::BIGINT AS at_us FROM facts.spans
                UNION ALL
                SELECT trace_key, {_LOGGED_US} FROM facts.logs WHERE trace_key NOT IN ({NO_TRACE})
            )
            WHERE trace_key NOT IN (SELECT trace_key FROM derived.segments EXCEPT FROM derived.stale_traces)
            GROUP BY trace_key
        ),
        -- A stale trace's turns may be newer than their rows say, so its facts count too.
        segments AS (
            SELECT
                segment_key, trace_key, unit, greatest(step_count, 1) AS weight,
                max(greatest({_ENDED_US}, traces.at_us)) OVER whole AS at_us, max(segment_key) OVER whole AS last_key,
                bool_or({is_waiting}) OVER whole AS is_unshipped, {_IS_MARKED} AS is_marked
            FROM (SELECT *, {unit} AS unit FROM derived.segments) LEFT JOIN traces USING (trace_key)
            WINDOW whole AS (PARTITION BY unit)
        ),
        groups AS (
            SELECT *, max((at_us, last_key)) OVER (PARTITION BY {group}) AS age FROM segments
        )
        FROM (
            SELECT
                list(segment_key) AS segment_keys, NULL::BIGINT AS trace_key, NULL::UBIGINT AS log_digest,
                max(at_us) AS at_us, max(last_key) AS last_key, sum(weight) AS weight,
                bool_or(is_unshipped) AS is_unshipped
            FROM groups GROUP BY age HAVING NOT bool_or(is_marked)
            UNION ALL
            SELECT NULL, trace_key, NULL, at_us, trace_key, weight, {is_waiting}
            FROM traces ANTI JOIN derived.segments USING (trace_key)
            WHERE trace_key NOT IN ({_SCORING_THE_MARKED})
                AND trace_key NOT IN ({_SERVING_TURNS})
            UNION ALL
            SELECT NULL, NULL, digest, {_LOGGED_US}, rowid, 1, {is_waiting}
            FROM facts.logs WHERE trace_key IN ({NO_TRACE})
        )
        WHERE at_us < {rule.before_us}"""
