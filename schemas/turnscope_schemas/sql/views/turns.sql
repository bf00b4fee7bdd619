SELECT
    * REPLACE (
        meta.whole(user_text) AS user_text, meta.whole(assistant_text) AS assistant_text, meta.whole(error) AS error,
        meta.whole(attributes)::JSON AS attributes, meta.whole(hints)::JSON AS hints,
        meta.whole(resource)::JSON AS resource
    ),
    meta.preview(user_text) AS user_preview,
    meta.preview(assistant_text) AS assistant_preview
FROM (
    SELECT
        turn_id,
        conversation_id,
        row_number() OVER (PARTITION BY conversation_id ORDER BY min(turn_order)) AS turn_index,
        any_value(trace_id) FILTER (leads) AS trace_id,
        any_value(span_id) FILTER (leads) AS span_id,
        min(started_at) AS started_at,
        max(ended_at) AS ended_at,
        meta.elapsed_ms(min(started_at), max(ended_at)) AS duration_ms,
        coalesce(arg_max(status, steps_before) FILTER (status <> 'incomplete'), 'incomplete') AS status,
        arg_max_null(error, steps_before) FILTER (status <> 'incomplete') AS error,
        any_value(attributes) FILTER (leads) AS attributes,
        arg_min(hints, steps_before) AS hints,
        $aggregates(steps_before)
    FROM derived.live_segments
    GROUP BY conversation_id, turn_id, turn_digest
)
