"""Small questions about the database as a whole."""

from collections import defaultdict
from typing import NamedTuple

from turnscope_reader.queries import clickhouse
from turnscope_reader.queries.completion import Vocabulary
from turnscope_reader.queries.filters import ATTRIBUTE
from turnscope_reader.queries.sql import either, sql, value, whole_sum
from turnscope_schemas.reader import Reader

_SHORTEST_ID_ENDING = 8


class Location(NamedTuple):
    conversation_id: str
    turn_id: str | None = None


class Census(NamedTuple):
    conversations: int
    turns: int
    spans: int
    problems: int


class Problem(NamedTuple):
    trace_id: str
    span_id: str | None
    problem: str


def locate(reader: Reader, identifier: str) -> Location | None:
    """Find a conversation, turn or trace by its id, or by an ending of eight characters or more that only it has."""
    ending = identifier.strip().strip("\"'").removeprefix("…")
    if not ending:
        return None
    found = sql(
        """
        SELECT conversation_id, turn_id, id, id IN ({ending}, {hex}) AS is_whole FROM (
            SELECT conversation_id, nullif('', '') AS turn_id, conversation_id AS id, started_at, 1 AS kind
            FROM conversations
            UNION ALL SELECT conversation_id, turn_id, turn_id AS id, started_at, 2 AS kind FROM turns
            UNION ALL SELECT conversation_id, turn_id, trace_id AS id, started_at, 3 AS kind FROM turns
        ) ids
        WHERE ends_with(id, {ending}) OR id = {hex}
        ORDER BY is_whole DESC, kind, started_at
        LIMIT 100""",
        ending=value(ending),
        hex=value(ending.lower().removeprefix("0x")),
    ).run(reader)
    rows = found.to_pylist()
    is_unique = len(ending) >= _SHORTEST_ID_ENDING and len({row["id"] for row in rows}) == 1
    if rows and (rows[0]["is_whole"] or is_unique):
        return Location(rows[0]["conversation_id"], rows[0]["turn_id"])
    return None


def census(reader: Reader) -> Census:
    counts = sql(
        """
        SELECT count(*), coalesce({turns}, 0), (SELECT count(*) FROM {spans}), (SELECT count(*) FROM problems)
        FROM conversations""",
        turns=whole_sum("turn_count"),
        # ClickHouse would fill in every span's attributes only to count them.
        spans=either("spans", "stored_spans FINAL WHERE deleted = 0"),
    ).run(reader)
    return Census(*[column[0].as_py() for column in counts.columns])


def problems(reader: Reader, limit: int = 1000) -> list[Problem]:
    found = reader.sql(f"SELECT trace_id, span_id, problem FROM problems ORDER BY trace_id, span_id LIMIT {limit:d}")
    return [Problem(**row) for row in found.to_pylist()]


def vocabulary(reader: Reader) -> Vocabulary:
    names = sql(
        """
        SELECT kind, name FROM (
            SELECT 'agent' AS kind, agent_name AS name FROM agent_runs
            UNION ALL SELECT 'model' AS kind, model AS name FROM llm_calls
            UNION ALL SELECT 'tool' AS kind, tool_name AS name FROM tool_calls
            UNION ALL SELECT 'service' AS kind, service_name AS name FROM (SELECT service_name FROM conversations) sent
            UNION ALL SELECT {attribute} AS kind, {attribute_names} AS name FROM (
                SELECT attributes FROM turns
                WHERE conversation_id IN (SELECT conversation_id FROM conversations ORDER BY ended_at DESC LIMIT 100)
            ) latest
        ) names
        WHERE name IS NOT NULL
        GROUP BY kind, name
        ORDER BY count(*) DESC, name
        LIMIT 5000""",
        attribute=value(ATTRIBUTE),
        attribute_names=either("unnest(json_keys(attributes))", clickhouse.ATTRIBUTE_NAMES),
    ).run(reader)
    found = defaultdict(list)
    for row in names.to_pylist():
        found[row["kind"]].append(row["name"])
    return dict(found)
