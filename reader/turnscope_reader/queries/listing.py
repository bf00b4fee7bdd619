"""Lists of conversations and of turns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from turnscope_reader.queries.filters import SCORE, Filter
from turnscope_reader.queries.score_filters import sort_values
from turnscope_reader.queries.selection import CONVERSATIONS, TOKENS, TURNS, Level, selected
from turnscope_reader.queries.sql import Sql, either, joined, sql, start_of, values
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import TurnStatus

if TYPE_CHECKING:
    import pyarrow as pa

Row = TypeVar("Row")


class ConversationRow(NamedTuple):
    conversation_id: str
    title: str | None
    """Its name, else the start of what the user said first."""
    agent_name: str | None
    last_at: datetime
    status: TurnStatus
    """Its last turn's."""
    turn_count: int
    step_count: int
    error_count: int
    tokens: int | None
    cost_usd: float | None
    duration_ms: float | None
    forked_from: str | None
    snippet: str | None
    """The text around a hit, if the filter has terms."""
    hit_turn_id: str | None
    unpriced_call_count: int


class TurnRow(NamedTuple):
    conversation_id: str
    turn_id: str
    turn_index: int
    title: str | None
    agent_name: str | None
    model: str | None
    last_at: datetime
    status: TurnStatus
    step_count: int
    error_count: int
    tokens: int | None
    cost_usd: float | None
    duration_ms: float | None
    snippet: str | None
    trace_id: str
    """Tells apart turns that have the same id."""
    unpriced_call_count: int


class Order(NamedTuple):
    field: str = "last_at"
    """A field of the row, or `score`."""
    is_descending: bool = True


class StepSummary(NamedTuple):
    turn_id: str
    is_tool: bool
    has_failed: bool


class Listing(Generic[Row]):
    """Rows that stay in Arrow until they are looked at."""

    def __init__(self, table: pa.Table, row: Callable[..., Row]) -> None:
        self.table = table
        self._row = row

    def updated(self, conversation_ids: pa.Array, rows: Listing[Row]) -> Listing[Row]:
        """With these rows in place of those of the conversations. Both lists must be in the usual order."""
        import pyarrow as pa
        import pyarrow.compute as pc

        kept = self.table.filter(pc.invert(pc.is_in(self.table["conversation_id"], conversation_ids)))
        both = pa.concat_tables([rows.table, kept])
        keys = [(name, "ascending") for name in TURNS.key.split(", ") if name in both.column_names]
        return Listing(both.sort_by([("last_at", "descending"), *keys]), self._row)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int) -> Row:
        return self._row(*[column[index].as_py() for column in self.table.columns])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listing) and bool(self.table.equals(other.table))

    def index_of(self, field: str, wanted: str) -> int | None:
        index: int = self.table[field].index(wanted).as_py()
        return index if index >= 0 else None

    def newest(self) -> int:
        import pyarrow.compute

        return max(0, int(self.table["last_at"].index(pyarrow.compute.max(self.table["last_at"])).as_py()))

    def next_failure(self, start: int, step: int, failed_checks: Collection[str] = ()) -> int | None:
        """The nearest row in that direction in which something failed, going round at the end.

        `failed_checks` holds the ids of the rows that failed a check.
        """
        ids = self.table["turn_id" if "turn_id" in self.table.column_names else "conversation_id"].to_pylist()
        counts = self.table["error_count"].to_pylist()
        indexes = ((start + step * distance) % len(counts) for distance in range(1, len(counts) + 1))
        return next((index for index in indexes if counts[index] or ids[index] in failed_checks), None)


_SHARED = {"last_at": "ended_at", "step_count": "llm_call_count + tool_call_count", "tokens": TOKENS}
_CONVERSATION: dict[str, Sql | str] = {
    **_SHARED,
    "title": start_of("coalesce(name, first_user_preview)", 200),
    "status": "last_status",
    "duration_ms": "active_ms",
}
_TURN: dict[str, Sql | str] = {**_SHARED, "title": start_of("user_preview", 200)}

_MESSAGES_SEARCHED_FIRST = 20_000
_NO_FILTER = Filter()
_NEWEST_FIRST = Order()


def list_conversations(
    reader: Reader, filter: Filter = _NO_FILTER, order: Order = _NEWEST_FIRST, limit: int | None = None
) -> Listing[ConversationRow]:
    columns = {field: _CONVERSATION.get(field, field) for field in ConversationRow._fields}
    return Listing(_listed(reader, CONVERSATIONS, columns, filter, order, limit), ConversationRow)


def list_turns(
    reader: Reader, filter: Filter = _NO_FILTER, order: Order = _NEWEST_FIRST, limit: int | None = None
) -> Listing[TurnRow]:
    columns = {field: _TURN.get(field, field) for field in TurnRow._fields}
    return Listing(_listed(reader, TURNS, columns, filter, order, limit), TurnRow)


def newest_part(reader: Reader, filter: Filter) -> Filter:
    """In a large database, a search that finds some of the hits much sooner. Otherwise the filter itself."""
    if not (filter.terms and reader.engine == "duckdb"):
        return filter
    [keys] = reader.sql(f"FROM _newest_keys({_MESSAGES_SEARCHED_FIRST})").to_pylist()
    is_large = keys["bodies"] > 5 * _MESSAGES_SEARCHED_FIRST
    return replace(filter, searched_from=(keys["first_body"], keys["first_trace"])) if is_large else filter


def _listed(
    reader: Reader, level: Level, columns: dict[str, Sql | str], filter: Filter, order: Order, limit: int | None
) -> pa.Table:
    if order.field == SCORE:
        return _by_score(reader, level, columns, filter, order, limit)
    if order.field not in columns:
        raise ValueError(f"{level.view} have no field {order.field}")
    return sql(
        "SELECT * FROM (SELECT {columns} FROM {rows}) listed ORDER BY {order} NULLS LAST, last_at DESC, {key} {limit}",
        columns=joined(", ", [joined(" AS ", [expression, field]) for field, expression in columns.items()]),
        rows=selected(level, filter),
        order=f"{order.field} {'DESC' if order.is_descending else 'ASC'}",
        key=level.key,
        limit="" if limit is None else f"LIMIT {limit:d}",
    ).run(reader)


def _by_score(
    reader: Reader, level: Level, columns: dict[str, Sql | str], filter: Filter, order: Order, limit: int | None
) -> pa.Table:
    """Joined here, because old ClickHouse gives 0 for a row that has no score."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rows, scores = _listed(reader, level, columns, filter, Order(), None), sort_values(filter, level.key).run(reader)
    own, scored = (
        pc.binary_join_element_wise(*[table[name].cast(pa.string()) for name in level.key.split(", ")], "\0")
        for table in (rows, scores)
    )
    figures = scores[SCORE].take(pc.index_in(own, scored))
    return rows.take(pc.array_sort_indices(figures, "descending" if order.is_descending else "ascending"))[:limit]


def step_summaries(reader: Reader, conversation_ids: Collection[str]) -> dict[str, Sequence[StepSummary]]:
    """The LLM calls and tool calls of some conversations, in order."""
    ids, columns = values(conversation_ids or [""]), "conversation_id, turn_id, started_at, step_index, status"
    in_both_views = """(
        SELECT {columns}, 1 = 0 AS is_tool FROM llm_calls WHERE conversation_id IN ({ids})
        UNION ALL
        SELECT {columns}, 1 = 1 AS is_tool FROM tool_calls WHERE conversation_id IN ({ids})
    ) steps"""
    found = sql(
        "SELECT conversation_id, turn_id, is_tool, status = 'error' FROM {calls} ORDER BY started_at, step_index",
        calls=either(
            sql("_calls() WHERE conversation_id IN ({ids})", ids=ids),
            sql(in_both_views, columns=columns, ids=ids),
        ),
    ).run(reader)
    steps = defaultdict(list)
    for conversation_id, turn_id, *flags in zip(*[column.to_pylist() for column in found.columns], strict=True):
        steps[conversation_id].append(StepSummary(turn_id, *map(bool, flags)))
    return {conversation_id: steps[conversation_id] for conversation_id in conversation_ids}
