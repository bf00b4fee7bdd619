"""The one rule for a trimmed history, behind both the transcript's mark and `is:trimmed`.

Each LLM call is compared with the same agent's call before it, or else with the last call of the agent that handed
over. Only what the two were given counts, so a tool's result that never went to the model is no loss.
"""

from turnscope_reader.queries.sql import Sql, either, sql

# -1 stands for an unknown count of tokens, since ClickHouse 18 cannot sort arrays that hold NULL.
_MEASURED_CALLS = """
    SELECT
        conversation_id, turn_id, trace_id, span_id, started_at, step_index, messages, replies, results, size,
        coalesce(agent_name, '') AS agent,
        CASE WHEN depth = 0 THEN '' ELSE concat(trace_id, coalesce(run_span_id, span_id)) END AS thread,
        CASE WHEN status = 'ok' AND coalesce(output_tokens, 1) > 0 THEN 1 ELSE 0 END AS answered,
        CASE WHEN coalesce(finish_reason, '') IN ('length', 'max_tokens', 'pause_turn') THEN 0 ELSE 1 END AS finished,
        coalesce(input_tokens, -1) AS tokens,
        coalesce(output_tokens, 0) - coalesce(reasoning_tokens, 0) AS reply_tokens
    FROM (SELECT {call_columns} FROM llm_calls WHERE {scope}) calls
    {join} (
        SELECT
            trace_id, span_id, count(*) AS messages,
            sum(CASE WHEN role = 'assistant' THEN 1 ELSE 0 END) AS replies,
            sum(CASE WHEN role = 'tool' THEN 1 ELSE 0 END) AS results,
            sum(coalesce(text_bytes, 0)) AS size
        FROM contexts
        WHERE role <> 'system' AND {scope}
        GROUP BY trace_id, span_id
    ) given USING (trace_id, span_id)"""
_CALL_COLUMNS = """conversation_id, turn_id, trace_id, span_id, started_at, step_index, agent_name, depth, run_span_id,
    status, finish_reason, input_tokens, output_tokens, reasoning_tokens"""
_OF_CALL = ("turn_id", "trace_id", "span_id", "agent", "messages", "replies", "results", "size", "tokens")
_OF_PREVIOUS = ("span_id", "agent", "messages", "replies", "size", "tokens", "answered", "finished", "reply_tokens")

# A whole history gains the last reply, and a message that answers it unless that reply is being continued.
# After a handoff, a framework may quote the other agent's replies under another role.
_LOST_SOMETHING = """
    (agent = previous_agent AND replies < previous_replies + previous_answered)
    OR messages < previous_messages + previous_answered * (1 + previous_finished)
    OR size < previous_size"""
# No reply was sent back, yet the call answers one, or was billed for more than its own words could explain.
_HELD_BY_PROVIDER = """
    replies = 0 AND (
        results > 0
        OR least(tokens, previous_tokens) >= 0
            AND tokens - previous_tokens > previous_reply_tokens
            AND 2 * (tokens - previous_tokens) > size - previous_size
    )"""


def trimmed_calls(scope: Sql | str = "1 = 1") -> Sql:
    """A subquery of the calls that lost history, with the count of `messages` that each, and the one before, had."""
    measured = sql(
        _MEASURED_CALLS,
        call_columns=_CALL_COLUMNS,
        scope=scope,
        join=either("JOIN", "ALL INNER JOIN"),
    )
    return sql(
        f"""(
            SELECT conversation_id, turn_id, trace_id, span_id, messages, previous_span_id, previous_messages
            FROM ({{pairs}}) pairs
            WHERE ({_LOST_SOMETHING}) AND NOT ({_HELD_BY_PROVIDER})
        ) trimmed""",
        pairs=either(_paired_by_window(measured), _paired_by_arrays(measured)),
    )


def _paired_by_window(measured: Sql) -> Sql:
    """As one struct, because planning each window function takes a millisecond."""
    previous = ", ".join(f"previous.{name} AS previous_{name}" for name in _OF_PREVIOUS)
    template = f"""
        SELECT *, coalesce(lag(call) OVER same_agent, lag(call) OVER any_agent) AS previous
        FROM (SELECT *, struct_pack({", ".join(_OF_PREVIOUS)}) AS call FROM ({{measured}}))
        WINDOW same_agent AS (PARTITION BY conversation_id, thread, agent ORDER BY started_at, step_index, trace_id),
            any_agent AS (PARTITION BY conversation_id, thread ORDER BY started_at, step_index, trace_id)"""
    return sql(f"SELECT *, {previous} FROM ({template})", measured=measured)


def _paired_by_arrays(measured: Sql) -> Sql:
    """ClickHouse 18 has no window functions. Sorted by agent, the places of one agent's calls lie side by side."""
    fields = list(dict.fromkeys(["started_at", "step_index", "trace_id", "agent", *_OF_CALL, *_OF_PREVIOUS]))
    columns = [f"call.{fields.index(name) + 1} AS {name}" for name in _OF_CALL]
    columns += [
        f"tupleElement(in_order[previous_place], {fields.index(name) + 1}) AS previous_{name}" for name in _OF_PREVIOUS
    ]
    template = f"""
        SELECT conversation_id, {", ".join(columns)}
        FROM (
            SELECT
                conversation_id,
                arraySort(groupArray(({", ".join(fields)}))) AS in_order,
                arrayMap(each -> each.4, in_order) AS agents,
                arraySort((place, name) -> (name, place), arrayEnumerate(agents), agents) AS by_agent,
                arraySort((before, place) -> place, arrayPushFront(arrayPopBack(by_agent), 0), by_agent) AS befores,
                arrayMap(
                    (place, before, nth) -> toUInt32(if(nth = 1, place - 1, toInt64(before))),
                    arrayEnumerate(agents), befores, arrayEnumerateUniq(agents)
                ) AS previous_places
            FROM ({{measured}}) measured
            GROUP BY conversation_id, thread
        ) threads
        ARRAY JOIN arrayPopFront(in_order) AS call, arrayPopFront(previous_places) AS previous_place"""
    return sql(template, measured=measured)
