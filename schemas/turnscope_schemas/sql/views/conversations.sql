SELECT
    * REPLACE (meta.whole(first_user_text) AS first_user_text, meta.whole(last_assistant_text) AS last_assistant_text),
    meta.preview(first_user_text) AS first_user_preview,
    meta.preview(last_assistant_text) AS last_assistant_preview
FROM (
    SELECT
        conversation_id,
        round(sum(meta.elapsed_ms(started_at, ended_at)), 3) AS active_ms,
        count(*) FILTER (leads) AS turn_count,
        arg_min_null(forked_from, turn_order) AS forked_from,
        arg_min_null(forked_at_turn_id, turn_order) AS forked_at_turn_id,
        $aggregates(turn_order)
    FROM derived.live_segments
    GROUP BY conversation_id
)
