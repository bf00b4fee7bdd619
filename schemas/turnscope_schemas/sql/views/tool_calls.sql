SELECT
    * REPLACE (meta.whole(error) AS error, meta.whole(arguments)::JSON AS arguments, meta.whole(result) AS result),
    cause_span_id AS llm_span_id,
    meta.preview(arguments) AS arguments_preview,
    meta.size(arguments) AS arguments_bytes,
    meta.preview(result) AS result_preview,
    meta.size(result) AS result_bytes
FROM (
    SELECT turn_steps.* REPLACE (coalesce(result, substring(text, result_start, result_length)) AS result)
    FROM derived.turn_steps
    LEFT JOIN (SELECT body_key AS result_key, text FROM derived.bodies) USING (result_key)
    WHERE kind = 'tool'
)
