"""One struct for each table.

A derived table is declared here and nowhere else: its Arrow schema, its DuckDB table and its columns in ClickHouse
all come from its struct. The tables of facts hold what cannot be made again, so migrations create those.

Rows are made without the database, so a `Key` holds the digest of the thing it refers to. The writer swaps digests for
keys, which are rising numbers.
"""

from turnscope_collector.store.rows.evaluations import CaseRow, ScoreRow, SpanTurnRow
from turnscope_collector.store.rows.facts import ContentRow, LogRow, SpanRow, TraceRow
from turnscope_collector.store.rows.notes import FindingRow, ProblemRow, RunningRow, UnreadRow
from turnscope_collector.store.rows.staleness import StaleConversationRow, StaleRow
from turnscope_collector.store.rows.turns import BodyRow, LinkRow, MessageRow, SegmentRow, SightingRow, StepRow
from turnscope_collector.store.rows.types import PLAIN_TYPES, ColumnType, Row, trace_digest

__all__ = [
    "DERIVED_ROWS",
    "FACT_ROWS",
    "OWNED_ROWS",
    "PLAIN_TYPES",
    "TRACE_ROWS",
    "BodyRow",
    "CaseRow",
    "ColumnType",
    "ContentRow",
    "FindingRow",
    "LinkRow",
    "LogRow",
    "MessageRow",
    "ProblemRow",
    "Row",
    "RunningRow",
    "ScoreRow",
    "SegmentRow",
    "SightingRow",
    "SpanRow",
    "SpanTurnRow",
    "StaleConversationRow",
    "StaleRow",
    "StepRow",
    "TraceRow",
    "UnreadRow",
    "trace_digest",
]

FACT_ROWS: tuple[type[Row], ...] = (TraceRow, ContentRow, SpanRow, LogRow)

TRACE_ROWS: tuple[type[Row], ...] = (
    ProblemRow,
    UnreadRow,
    ScoreRow,
    SpanTurnRow,
    CaseRow,
    FindingRow,
    RunningRow,
)
"""Derived tables whose rows hang on nothing but their `trace_key`. They are replaced and shipped with their trace."""

OWNED_ROWS: tuple[type[Row], ...] = (SegmentRow, MessageRow, StepRow, *TRACE_ROWS)
"""Every derived table whose rows belong to one trace, and go when it is derived again. Sightings are compared first."""

DERIVED_ROWS: tuple[type[Row], ...] = (
    BodyRow,
    SegmentRow,
    LinkRow,
    MessageRow,
    StepRow,
    SightingRow,
    StaleConversationRow,
    *TRACE_ROWS,
)
