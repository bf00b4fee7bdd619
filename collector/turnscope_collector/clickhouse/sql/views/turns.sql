SELECT
    *,
    if(out_ended_at >= out_started_at, (out_ended_at - out_started_at) / 1000, NULL) AS duration_ms,
    $preview(out_user_text) AS user_preview,
    $preview(out_assistant_text) AS assistant_preview
FROM (
    SELECT
        turn_id, conversation_id, turn_digest,
        -- The first segment whose agent span has arrived stands for the turn, and the last such says how it ended.
        argMin(trace_id, (status = 'incomplete', share_order)) AS out_trace_id,
        argMin(span_id, (status = 'incomplete', share_order)) AS out_span_id,
        argMin(attributes, (status = 'incomplete', share_order)) AS out_attributes,
        argMax(status, (status != 'incomplete', share_order)) AS out_status,
        nullIf(
            argMax(if(status = 'incomplete', '', ifNull(error, '')), (status != 'incomplete', share_order)), ''
        ) AS out_error,
        min(started_at) AS out_started_at,
        max(ended_at) AS out_ended_at,
        argMin(hints, share_order) AS out_hints,
        $aggregates(share_order)
    FROM $segments
    GROUP BY conversation_id, turn_id, turn_digest
) AS summed
ANY LEFT JOIN (
    SELECT conversation_id, digest AS turn_digest, toInt64(place) AS turn_index
    FROM (
        SELECT conversation_id, arraySort((each, at) -> at, groupArray(turn_digest), groupArray(turn_order)) AS digests
        FROM (
            SELECT conversation_id, turn_digest, min(share_order) AS turn_order
            FROM $segments
            GROUP BY conversation_id, turn_digest
        ) AS ordered
        GROUP BY conversation_id
    ) AS listed
    ARRAY JOIN digests AS digest, arrayEnumerate(digests) AS place
) AS numbered USING (conversation_id, turn_digest)
