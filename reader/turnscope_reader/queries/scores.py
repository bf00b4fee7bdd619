"""Reads scores: whole, or summed up for the rows of a list."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from turnscope_reader.queries.sql import Sql, sql, values
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Score

# Past this many, reading every score is quicker than binding each id.
_MOST_IDS = 2_000


class Result(NamedTuple):
    """A score without its words."""

    turn_id: str | None
    name: str
    value: float | None
    label: str | None
    passed: bool | None
    has_error: bool


def load_scores(reader: Reader, condition: Sql) -> list[Score]:
    query = sql("SELECT * FROM scores WHERE {condition} ORDER BY scored_at, name", condition=condition)
    return list(map(Score.from_row, query.run(reader).to_pylist()))


def in_conversations(conversation_ids: Collection[str]) -> Sql:
    """A condition on `scores`. It leaves out marks, which are shown in a way of their own."""
    among = sql("conversation_id IN ({ids})", ids=values(conversation_ids or [""]))
    return sql("source = 'telemetry' AND {among}", among=among if len(conversation_ids) <= _MOST_IDS else "1 = 1")


def score_results(reader: Reader, conversation_ids: Collection[str]) -> dict[str, list[Result]]:
    query = """
        SELECT conversation_id, turn_id, name, value, label, passed, error IS NOT NULL FROM scores
        WHERE {condition} ORDER BY scored_at, name"""
    columns = sql(query, condition=in_conversations(conversation_ids)).run(reader).columns
    found = defaultdict(list)
    for conversation_id, turn_id, name, value, label, passed, has_error in zip(
        *[column.to_pylist() for column in columns], strict=True
    ):
        verdict = None if passed is None else bool(passed)
        found[conversation_id].append(Result(turn_id, name, value, label, verdict, bool(has_error)))
    return dict(found)


def of_turn(results: Iterable[Result], turn_id: str) -> list[Result]:
    return [result for result in results if result.turn_id == turn_id]


def failed_checks(reader: Reader, id_column: str) -> set[str]:
    """The ids of the turns, or of the conversations, that failed a check."""
    query = f"SELECT DISTINCT {id_column} FROM scores WHERE source = 'telemetry' AND passed = (1 = 0)"
    return set(reader.sql(query)[0].drop_null().to_pylist())
