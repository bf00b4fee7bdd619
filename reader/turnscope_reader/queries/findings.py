"""Findings, one by one and grouped by cause."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.selection import TURNS, of_kind, selected
from turnscope_reader.queries.sql import Sql, either, joined, sql, values, whole_sum
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Finding

MOST_CAUSES = 200
# With more ids than this, it is quicker to read every finding's.
_MOST_NAMED = 1_000
_OF_EXAMPLE = ("conversation_id", "turn_id", "trace_id", "span_id", "message")
_DEAREST = "(coalesce(cost_usd, 0), coalesce(tokens, 0), trace_id, span_id)"

FindingCounts = Counter[tuple[str, str | None]]
"""By conversation id and turn id. A turn id of None stands for the whole conversation."""


class Cause(NamedTuple):
    """The findings that have one summary. The last fields are those of the dearest."""

    kind: str
    cause: str | None
    summary: str
    times: int
    conversations: int
    tokens: int | None
    cost_usd: float | None
    conversation_id: str
    turn_id: str
    trace_id: str
    span_id: str
    message: str


def causes(reader: Reader, filter: Filter, limit: int = MOST_CAUSES) -> list[Cause]:
    """Of the turns that pass the filter, the dearest first."""
    tests = [of_kind(str(each.value), each.is_negated) for each in filter.conditions if each.key == "finding"]
    if filter.terms or len(tests) < len(filter.conditions):
        tests.append(sql("({key}) IN (SELECT {key} FROM {turns})", key=TURNS.key, turns=selected(TURNS, filter)))
    query = """
        SELECT * FROM (
            SELECT
                kind, cause, summary, count(*) AS times, count(DISTINCT conversation_id) AS conversations,
                {tokens} AS all_tokens, round(sum(cost_usd), 12) AS all_cost, {example}
            FROM findings WHERE {tests} GROUP BY kind, cause, summary
        ) grouped
        ORDER BY coalesce(all_cost, 0) DESC, coalesce(all_tokens, 0) DESC, times DESC, summary LIMIT {limit}"""
    example = [
        joined("", [either("arg_max", "argMax"), f"({name}, {_DEAREST}) AS dearest_{name}"]) for name in _OF_EXAMPLE
    ]
    found = sql(
        query,
        tokens=whole_sum("tokens"),
        example=joined(", ", example),
        tests=joined(" AND ", tests or ["1 = 1"]),
        limit=f"{limit:d}",
    ).run(reader)
    return list(map(Cause, *[column.to_pylist() for column in found.columns]))


def load_findings(reader: Reader, condition: Sql) -> list[Finding]:
    """The dearest first."""
    query = """
        SELECT * FROM findings WHERE {condition}
        ORDER BY coalesce(cost_usd, 0) DESC, kind, conversation_id, trace_id, span_id, message"""
    return list(map(Finding.from_row, sql(query, condition=condition).run(reader).to_pylist()))


def finding_counts(reader: Reader, conversation_ids: Collection[str]) -> FindingCounts:
    query = "SELECT conversation_id, turn_id, count(*) FROM findings WHERE {scope} GROUP BY conversation_id, turn_id"
    is_few = len(conversation_ids) <= _MOST_NAMED
    scope = sql("conversation_id IN ({ids})", ids=values(conversation_ids or [""])) if is_few else "1 = 1"
    counts: FindingCounts = Counter()
    columns = sql(query, scope=scope).run(reader).columns
    for conversation_id, turn_id, count in zip(*[column.to_pylist() for column in columns], strict=True):
        counts.update({(conversation_id, turn_id): count, (conversation_id, None): count})
    return counts
