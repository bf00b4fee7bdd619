SELECT
    $step_columns,
    provider, model, response_id, finish_reason, time_to_first_chunk_ms, system_instructions, tool_definitions,
    toInt64(length(context_keys)) AS context_length,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, cost_usd
FROM (
    SELECT *
    FROM (SELECT * FROM $steps WHERE kind = 'llm') AS calls
    ANY LEFT JOIN (
        SELECT digest AS instructions_key, text AS system_instructions
        FROM $db.stored_bodies FINAL
        WHERE role = 'system' AND deleted = 0
    ) AS instructions USING (instructions_key)
) AS instructed
ANY LEFT JOIN (
    SELECT digest AS definitions_key, text AS tool_definitions
    FROM $db.stored_bodies FINAL
    WHERE role = 'tool_definitions' AND deleted = 0
) AS definitions USING (definitions_key)
