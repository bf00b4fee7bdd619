-- The bodies are on the left, where they stream past: only the right side of a join is held in memory.
SELECT
    conversation_id, turn_id, trace_id, span_id, toInt64(place) AS position, role, text, reasoning,
    $parts
FROM (SELECT digest, role, text, reasoning, stored_parts FROM $db.stored_bodies FINAL WHERE deleted = 0) AS bodies
ALL INNER JOIN (
    SELECT conversation_id, turn_id, trace_id, span_id, place, digest
    FROM $steps
    ARRAY JOIN context_keys AS digest, arrayEnumerate(context_keys) AS place
    WHERE kind = 'llm'
) AS given USING (digest)
