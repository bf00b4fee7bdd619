SELECT
    conversation_id, turn_id, trace_id, span_id, parent_span_id, started_at, ended_at, duration_ms, status, error,
    step_index, message_position, depth, agent_name, run_span_id,
    cause_span_id AS caller_span_id, agent_id, agent_version
FROM derived.turn_steps
WHERE kind = 'agent'
