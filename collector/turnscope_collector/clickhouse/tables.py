"""The columns that ClickHouse keeps of the derived rows, worked out from their structs in `store.rows`."""

from collections.abc import Collection

from turnscope_collector.store.columns import columns_of
from turnscope_collector.store.rows import TRACE_ROWS, BodyRow, MessageRow, Row, SegmentRow, StepRow

# Format 1 gave these columns other names, and older servers cannot rename one.
_RECORD_NAMES = {"attributes": "attributes_template", "content_keys": "digests"}
_FORMAT_1_NAMES = {
    "stored_spans": {**_RECORD_NAMES, "kind": "kind_code", "events": "events_template"},
    "stored_logs": {**_RECORD_NAMES, "body": "body_template"},
    "stored_bodies": {"parts": "stored_parts"},
    "stored_segments": {
        "span_id": "lead_span_id",
        "started_at": "turn_started_us",
        "ended_at": "turn_ended_us",
        "status": "turn_status",
        "error": "turn_error",
        "agent_name": "turn_agent",
        "model": "turn_model",
        "service_name": "turn_service",
        "producer": "dialect",
        "hints": "advice",
        "user_text": "prompt",
        "assistant_text": "answer",
        "attributes": "turn_attributes",
        "input_tokens": "turn_input",
        "output_tokens": "turn_output",
        "cache_read_tokens": "turn_cache_read",
        "cache_write_tokens": "turn_cache_write",
        "reasoning_tokens": "turn_reasoning",
        "cost_usd": "turn_cost",
        "llm_call_count": "turn_llm_calls",
        "tool_call_count": "turn_tool_calls",
        "error_count": "turn_errors",
        "imported": "is_imported",
        "message.parts": "message.stored_parts",
        "step.started_at": "step.started_us",
        "step.ended_at": "step.ended_us",
    },
}

_LOCAL_KEYS = {"trace_key", "segment_key", "body_key"}


def _types(kind: type[Row], prefix: str = "", without: Collection[str] = ()) -> dict[str, str]:
    """With a prefix, the rows are nested in another table: each of their columns is an array."""
    types = {}
    for name, (column_type, is_nullable) in columns_of(kind).items():
        if name not in _LOCAL_KEYS and name not in without:
            can_be_null = is_nullable and not column_type.clickhouse.startswith("Array")
            written = f"Nullable({column_type.clickhouse})" if can_be_null else column_type.clickhouse
            types[prefix + name] = f"Array({written})" if prefix else written
    return types


def table_name(kind: type[Row]) -> str:
    return kind.table.replace("derived.", "stored_")


TRACE_TABLES = tuple(map(table_name, TRACE_ROWS))
"""Keyed like `stored_segments`, by `at_ns`, `trace_id` and `slot`."""

DECLARED: dict[str, dict[str, str]] = {
    # A record may be kept with another trace than the one that it names, such as its session's.
    "stored_logs": {"session_id": "Nullable(String)", "sent_trace_id": "Nullable(String)"},
    "stored_bodies": _types(BodyRow, without={"tool_requests"}),
    "stored_segments": {
        "conversation_id": "String",
        "share_order": "String",
        "is_named": "UInt8",
        **_types(SegmentRow, without={"stated_conversation_id", "history_length"}),
        **_types(MessageRow, "message."),
        **_types(BodyRow, "message.", without={"digest"}),
        **_types(StepRow, "step.", without={"result_key", "result_start", "result_length"}),
    },
    **{table_name(kind): {"trace_id": "String", **_types(kind)} for kind in TRACE_ROWS},
}
"""Each table's columns, with their types. Those that version a row are left out."""


def stored_name(table: str, column: str) -> str:
    return _FORMAT_1_NAMES.get(table, {}).get(column, column)
