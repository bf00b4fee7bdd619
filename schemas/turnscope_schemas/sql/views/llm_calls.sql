SELECT
    conversation_id, turn_id, trace_id, span_id, parent_span_id, started_at, ended_at, duration_ms, status, error,
    step_index, message_position, depth, agent_name, run_span_id,
    provider, model, response_id, finish_reason, time_to_first_chunk_ms,
    instructions.text AS system_instructions,
    definitions.text::JSON AS tool_definitions,
    len(context_keys::BIGINT[]) AS context_length,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, cost_usd
FROM derived.turn_steps
LEFT JOIN (SELECT body_key, text FROM derived.bodies WHERE role = 'system') instructions
    ON instructions.body_key = instructions_key
LEFT JOIN (SELECT body_key, text FROM derived.bodies WHERE role = 'tool_definitions') definitions
    ON definitions.body_key = definitions_key
WHERE kind = 'llm'
