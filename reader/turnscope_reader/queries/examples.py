"""Ready-made queries, to run as they are or to start from."""

EXAMPLES = {
    "Dearest turns": """\
SELECT cost_usd, unpriced_call_count, input_tokens, output_tokens, agent_name, user_text, turn_id
FROM turns
ORDER BY cost_usd DESC NULLS LAST, turn_id
LIMIT 20""",
    "Slowest turns": """\
SELECT duration_ms, llm_call_count, tool_call_count, agent_name, user_text, turn_id
FROM turns
ORDER BY duration_ms DESC NULLS LAST, turn_id
LIMIT 20""",
    "Failed tool calls": """\
SELECT tool_name, arguments, error, started_at, turn_id
FROM tool_calls
WHERE status = 'error'
ORDER BY started_at DESC, turn_id, step_index
LIMIT 100""",
    "Cost by day and model": """\
SELECT CAST(started_at AS DATE) AS day, model, count(*) AS calls, count(cost_usd) AS priced_calls,
    round(sum(cost_usd), 6) AS usd
FROM llm_calls
GROUP BY day, model
ORDER BY day DESC, usd DESC, model""",
    "Longest contexts": """\
SELECT input_tokens, context_length, model, agent_name, turn_id
FROM llm_calls
ORDER BY input_tokens DESC NULLS LAST, turn_id, step_index
LIMIT 20""",
    "Largest tool results": """\
SELECT length(result) AS characters, tool_name, arguments, turn_id
FROM tool_calls
ORDER BY characters DESC NULLS LAST, turn_id, step_index
LIMIT 20""",
    "Why models stopped": """\
SELECT model, finish_reason, count(*) AS calls
FROM llm_calls
GROUP BY model, finish_reason
ORDER BY calls DESC, model, finish_reason""",
    "System prompts in use": """\
SELECT agent_name, count(*) AS calls, max(started_at) AS last_used, system_instructions
FROM llm_calls
WHERE system_instructions IS NOT NULL
GROUP BY agent_name, system_instructions
ORDER BY last_used DESC, agent_name, system_instructions
LIMIT 100""",
    "Forks": """\
SELECT conversation_id, first_user_text, forked_from, forked_at_turn_id
FROM conversations
WHERE forked_from IS NOT NULL
ORDER BY started_at DESC, conversation_id
LIMIT 100""",
    "Spans by name": """\
SELECT service_name, name, count(*) AS spans, round(avg(duration_ms), 1) AS mean_ms
FROM spans
GROUP BY service_name, name
ORDER BY spans DESC, service_name, name
LIMIT 100""",
}
