SELECT
    conversation_id, turn_id, trace_id, span_id, parent_span_id, started_at, ended_at, duration_ms, status, error,
    step_index, message_position, depth, agent_name, run_span_id,
    cause_span_id AS llm_span_id, tool_call_id, tool_name, arguments::JSON AS arguments,
    coalesce(result, substring(text, result_start, result_length)) AS result, outcome
FROM derived.turn_steps
LEFT JOIN (SELECT body_key AS result_key, text FROM derived.bodies) USING (result_key)
WHERE kind = 'tool'
