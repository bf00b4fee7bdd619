-- Every step, with its place in the whole turn.
(
    SELECT
        *,
        if(ended_at >= started_at, (ended_at - started_at) / 1000, NULL) AS duration_ms,
        if(isNull(error), 'ok', 'error') AS status
    FROM (
        SELECT conversation_id, share_order, turn_id, trace_id, $columns(step)
        FROM $db.stored_segments FINAL
        ARRAY JOIN step
        WHERE deleted = 0
    ) AS stored
    ALL INNER JOIN $shares
) AS steps
