SELECT
    turn_steps.* REPLACE (meta.whole(error) AS error),
    meta.whole(instructions.text) AS system_instructions,
    meta.whole(definitions.text)::JSON AS tool_definitions,
    len(context_keys::BIGINT[]) AS context_length
FROM derived.turn_steps
LEFT JOIN (SELECT body_key, text FROM derived.bodies WHERE role = 'system') instructions
    ON instructions.body_key = instructions_key
LEFT JOIN (SELECT body_key, text FROM derived.bodies WHERE role = 'tool_definitions') definitions
    ON definitions.body_key = definitions_key
WHERE kind = 'llm'
