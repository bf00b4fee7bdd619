SELECT *
FROM $rows(running_steps) AS running
ALL INNER JOIN (
    SELECT conversation_id, turn_id, trace_id, turn_digest, span_id AS turn_span_id FROM $segments
) AS turns USING (trace_id, turn_digest, turn_span_id)
