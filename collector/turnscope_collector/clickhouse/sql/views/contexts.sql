-- The bodies are on the left, where they stream past: only the right side of a join is held in memory.
SELECT *, toInt64(place) AS position, $parts
FROM $rows(bodies) AS bodies
ALL INNER JOIN (
    SELECT conversation_id, turn_id, trace_id, span_id, place, digest
    FROM $steps
    ARRAY JOIN context_keys AS digest, arrayEnumerate(context_keys) AS place
    WHERE kind = 'llm'
) AS given USING (digest)
