"""Each score over the turns that pass a filter: in all, and period by period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from turnscope_reader.queries.sql import Sql, either, epoch, sql
from turnscope_schemas.reader import Reader

_MOST_SCORES = 200
# A turn's score is plotted when the turn ran, however much later it was given.
_SUMS = """
    SELECT
        name, CAST(floor((seconds - {start}) / {period_seconds}) AS BIGINT) AS period, count(*) AS total,
        count(error) AS errors, count(passed) AS checks, count(CASE WHEN passed = (1 = 1) THEN 1 END) AS passes,
        count(value) AS numbers, sum(value) AS summed,
        count(CASE WHEN value <> (CASE WHEN passed = (1 = 1) THEN 1 WHEN passed = (1 = 0) THEN 0 ELSE value + 1 END)
            THEN 1 END) AS graded,
        CASE WHEN value IS NULL AND passed IS NULL THEN label END AS word
    FROM (
        SELECT {columns}, seconds FROM (
            SELECT {columns}, coalesce(conversation_id, '') AS its_conversation, coalesce(turn_id, '') AS its_turn
            FROM scores WHERE source = 'telemetry'
        ) given
        {join} (
            SELECT conversation_id AS its_conversation, turn_id AS its_turn, {started} AS seconds FROM {turns}
        ) judged USING (its_conversation, its_turn)
        UNION ALL
        SELECT {columns}, {scored} AS seconds FROM scores
        WHERE source = 'telemetry' AND turn_id IS NULL
            AND coalesce(conversation_id, '') IN (SELECT conversation_id FROM {turns})
    ) timed
    GROUP BY name, period, word"""


class ScoreTrend(NamedTuple):
    name: str
    total: int
    errors: int
    is_share: bool
    """The figures are the share that passed, or that have the commonest `label`. Otherwise they are means."""
    label: str | None
    overall: float | None
    by_period: list[float | None]


class _Sums(NamedTuple):
    period: int
    total: int
    errors: int
    checks: int
    passes: int
    numbers: int
    summed: float | None
    graded: int
    """Numbers that say more than pass or fail."""
    word: str | None


def score_trends(reader: Reader, turns: Sql, start: datetime, period_seconds: int, periods: int) -> list[ScoreTrend]:
    """`turns` is what follows FROM. The commonest score comes first."""
    if not len(reader.sql("SELECT 1 FROM scores WHERE source = 'telemetry' LIMIT 1")):
        return []
    found = sql(
        _SUMS,
        columns="name, value, label, passed, error",
        join=either("JOIN", "ALL INNER JOIN"),
        turns=turns,
        started=epoch("started_at"),
        scored=epoch("scored_at"),
        start=f"({start.timestamp():.0f})",
        period_seconds=str(period_seconds),
    ).run(reader)
    by_name = defaultdict(list)
    for name, period, *sums in zip(*[column.to_pylist() for column in found.columns], strict=True):
        by_name[name].append(_Sums(max(0, min(period, periods - 1)), *sums))
    trends = [_trend(name, sums, periods) for name, sums in by_name.items()]
    return sorted(trends, key=lambda trend: (-trend.total, trend.name))[:_MOST_SCORES]


def _trend(name: str, sums: Sequence[_Sums], periods: int) -> ScoreTrend:
    is_graded, is_check = any(each.graded for each in sums), any(each.checks for each in sums)
    words: Counter[str] = Counter()
    by_period = defaultdict(list)
    for each in sums:
        words.update({each.word: each.total} if each.word else {})
        by_period[each.period].append(each)
    label = None if is_graded or is_check else min(words, key=lambda word: (-words[word], word), default=None)

    def figure(some: Sequence[_Sums]) -> float | None:
        if is_graded:
            parts = [(each.summed or 0, each.numbers) for each in some]
        elif is_check:
            parts = [(each.passes, each.checks) for each in some]
        else:
            parts = [(each.total * (each.word == label), each.total) for each in some if each.word]
        whole = sum(count for _, count in parts)
        return sum(part for part, _ in parts) / whole if whole else None

    total, errors = sum(each.total for each in sums), sum(each.errors for each in sums)
    figures = [figure(by_period[period]) for period in range(periods)]
    return ScoreTrend(name, total, errors, not is_graded, label, figure(sums), figures)
