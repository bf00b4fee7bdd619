(
    SELECT *
    FROM (
        SELECT
            conversation_id, share_order, turn_id, trace_id,
            step.step_index AS own_index, step.message_position AS own_position,
            step.kind AS kind, step.depth AS depth, step.agent_name AS agent_name, step.run_span_id AS run_span_id,
            step.cause_span_id AS cause_span_id, step.span_id AS span_id, step.parent_span_id AS parent_span_id,
            step.started_us AS started_us, step.ended_us AS ended_us, step.error AS error, step.agent_id AS agent_id,
            step.agent_version AS agent_version, step.provider AS provider, step.model AS model,
            step.response_id AS response_id, step.finish_reason AS finish_reason,
            step.time_to_first_chunk_ms AS time_to_first_chunk_ms, step.instructions_key AS instructions_key,
            step.definitions_key AS definitions_key, step.context_keys AS context_keys,
            step.input_tokens AS input_tokens, step.output_tokens AS output_tokens,
            step.cache_read_tokens AS cache_read_tokens, step.cache_write_tokens AS cache_write_tokens,
            step.reasoning_tokens AS reasoning_tokens, step.cost_usd AS cost_usd, step.tool_call_id AS tool_call_id,
            step.tool_name AS tool_name, step.arguments AS arguments, step.result AS result, step.outcome AS outcome
        FROM $db.stored_segments FINAL
        ARRAY JOIN step
        WHERE deleted = 0
    ) AS stored
    ALL INNER JOIN $shares
) AS steps
