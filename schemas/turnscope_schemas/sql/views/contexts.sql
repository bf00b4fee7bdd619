SELECT conversation_id, turn_id, trace_id, span_id, position, role, text, reasoning, parts
FROM (
    SELECT
        conversation_id, turn_id, trace_id, span_id,
        generate_subscripts(context_keys::BIGINT[], 1) AS position,
        unnest(context_keys::BIGINT[]) AS body_key
    FROM derived.turn_steps
    WHERE kind = 'llm'
)
JOIN derived.whole_bodies USING (body_key)
