"""Sums and percentiles over the turns that pass a filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.findings import Cause, causes
from turnscope_reader.queries.score_trends import ScoreTrend, score_trends
from turnscope_reader.queries.selection import IS_JUDGE, LABELS, REPEATED_CALLS, TOKENS, TURNS, selected
from turnscope_reader.queries.sql import Sql, either, epoch, joined, sql, start_of, whole_sum
from turnscope_schemas.reader import Reader

Row = TypeVar("Row")

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_PERIODS = (1, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY)
_MOST_ROWS = 200


class Totals(NamedTuple):
    turns: int
    conversations: int
    failed_turns: int
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cost_usd: float | None
    unpriced_call_count: int | None
    first_at: datetime | None
    last_at: datetime | None


class Period(NamedTuple):
    started_at: datetime
    turns: int = 0
    tokens: int | None = None
    cost_usd: float | None = None


class Group(NamedTuple):
    """The turns of an agent or with a label, or the calls of a model or tool."""

    name: str | None
    total: int
    failed: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    total_ms: float | None
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cost_usd: float | None = None
    unpriced_call_count: int | None = None


class Repeat(NamedTuple):
    """One tool call that a turn made more than once, with the same arguments."""

    conversation_id: str
    turn_id: str
    tool_name: str | None
    arguments: str
    calls: int


@dataclass(frozen=True)
class Insights:
    totals: Totals
    period_seconds: int
    periods: list[Period]
    """Every period from the first turn to the last, empty ones too."""
    agents: list[Group]
    models: list[Group]
    tools: list[Group]
    repeats: list[Repeat]
    causes: list[Cause] = field(default_factory=list)
    labels: dict[str, list[Group]] = field(default_factory=dict)
    """Turns by each of `LABELS`, the dearest first. There are no groups where no turn has the label."""
    scores: list[ScoreTrend] = field(default_factory=list)
    judges_cost_usd: float | None = None
    """What judges cost, where there is no filter. It is in no other figure."""
    judges_unpriced_call_count: int | None = None


_FAILED = either("count(CASE WHEN status = 'error' THEN 1 END)", "countIf(status = 'error')")
_PERCENTILES = [either(f"quantile_cont(duration_ms, {at})", f"quantile({at})(duration_ms)") for at in (0.5, 0.95, 0.99)]
_TIMING: list[Sql | str] = ["count(*) AS total", _FAILED, *_PERCENTILES, "sum(duration_ms)"]
_USAGE: list[Sql | str] = [whole_sum("input_tokens"), whole_sum("cache_read_tokens"), "sum(cost_usd)"]
_UNPRICED = whole_sum("unpriced_call_count")
_TOTALS: list[Sql | str] = [
    *("count(*)", "count(DISTINCT conversation_id)", _FAILED),
    *map(whole_sum, ("input_tokens", "output_tokens", "cache_read_tokens")),
    *("sum(cost_usd)", _UNPRICED, "min(started_at)", "max(started_at)"),
]


def insights(reader: Reader, filter: Filter, most_periods: int = 40) -> Insights:
    turns = selected(TURNS, filter)
    judging = sql(f"SELECT count(*), sum(cost_usd), {{unpriced}} FROM turns WHERE {IS_JUDGE}", unpriced=_UNPRICED)
    [(judge_count, judges_cost, judges_unpriced)] = (
        [(0, None, None)] if filter else _rows(reader, judging, lambda *row: row)
    )
    is_chosen = sql("({key}) IN (SELECT {key} FROM {turns})", key=TURNS.key, turns=turns)
    chosen = is_chosen if filter or judge_count else Sql("1 = 1")

    def groups(name: str, measures: Sequence[Sql | str], source: Sql, order: str = "total") -> list[Group]:
        rest = f"GROUP BY {name} ORDER BY {order} DESC, {name} LIMIT {_MOST_ROWS}"
        query = joined(" ", [f"SELECT {name},", joined(", ", measures), "FROM", source, rest])
        return _rows(reader, query, Group)

    def by_label(column: str) -> list[Group]:
        order = f"({column} IS NULL), coalesce(sum(cost_usd), 0) DESC, total"
        found = groups(column, [*_TIMING, *_USAGE, _UNPRICED], turns, order)
        return found if any(group.name for group in found) else []

    [totals] = _rows(reader, sql("SELECT {totals} FROM {turns}", totals=joined(", ", _TOTALS), turns=turns), Totals)
    if not (totals.turns and totals.first_at and totals.last_at):
        # Over no rows ClickHouse gives 0 where DuckDB gives NULL.
        nothing = totals._replace(unpriced_call_count=None, first_at=None, last_at=None)
        return Insights(nothing, _PERIODS[0], [], [], [], [], [])
    span = (totals.last_at - totals.first_at).total_seconds()
    needed = span / (most_periods - 1)
    seconds = next((period for period in _PERIODS if period >= needed), (int(needed) // _DAY + 1) * _DAY)
    repeats = f"""
        SELECT conversation_id, turn_id, tool_name, {{given}} AS shown, calls FROM ({REPEATED_CALLS}) repeated
        WHERE {{chosen}} ORDER BY calls DESC, conversation_id, turn_id, tool_name, shown LIMIT {_MOST_ROWS}"""
    periods = _periods(reader, turns, seconds, totals.last_at)
    return Insights(
        totals,
        seconds,
        periods,
        agents=groups("agent_name", [*_TIMING, *_USAGE, _UNPRICED], turns),
        models=groups("model", [*_TIMING, *_USAGE], sql("llm_calls WHERE {chosen}", chosen=chosen)),
        tools=groups("tool_name", _TIMING, sql("tool_calls WHERE {chosen}", chosen=chosen)),
        repeats=_rows(reader, sql(repeats, chosen=chosen, given=start_of("given", 200)), Repeat),
        causes=causes(reader, filter),
        labels={key: by_label(column) for key, column in LABELS.items()},
        scores=score_trends(reader, turns, periods[0].started_at, seconds, len(periods)) if periods else [],
        judges_cost_usd=judges_cost if judge_count else None,
        judges_unpriced_call_count=judges_unpriced if judge_count else None,
    )


def _periods(reader: Reader, turns: Sql, seconds: int, last_at: datetime) -> list[Period]:
    # Days start at the reader's midnight.
    offset = last_at.astimezone().utcoffset()
    shift = int(offset.total_seconds()) if offset else 0
    query = f"""
        SELECT
            CAST(floor(({{epoch}} + {shift}) / {seconds}) AS BIGINT) AS period, count(*), {{tokens}}, sum(cost_usd)
        FROM {{turns}} GROUP BY period"""
    sums_by_period = sql(query, epoch=epoch("started_at"), tokens=whole_sum(TOKENS), turns=turns)
    sums = dict(_rows(reader, sums_by_period, lambda number, *figures: (number, figures)))
    return [
        Period(datetime.fromtimestamp(number * seconds - shift, UTC), *sums.get(number, ()))
        for number in range(min(sums, default=0), max(sums, default=-1) + 1)
    ]


def _rows(reader: Reader, query: Sql, row: Callable[..., Row]) -> list[Row]:
    return list(map(row, *[column.to_pylist() for column in query.run(reader).columns]))
