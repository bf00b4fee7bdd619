SELECT
    *,
    nullIf(parent_id, '') AS forked_from,
    nullIf(parent_turn_id, '') AS forked_at_turn_id,
    $preview(out_first_user_text) AS first_user_preview,
    $preview(out_last_assistant_text) AS last_assistant_preview
FROM (
    SELECT
        conversation_id,
        sum(if(ended_at >= started_at, ended_at - started_at, NULL)) / 1000 AS active_ms,
        toInt64(uniqExact(turn_digest)) AS turn_count,
        $aggregates(share_order)
    FROM $segments
    GROUP BY conversation_id
) AS summed
ANY LEFT JOIN $forks USING (conversation_id)
