SELECT
    turn_steps.* REPLACE (
        arguments::JSON AS arguments,
        coalesce(result, substring(text, result_start, result_length)) AS result
    ),
    cause_span_id AS llm_span_id
FROM derived.turn_steps
LEFT JOIN (SELECT body_key AS result_key, text FROM derived.bodies) USING (result_key)
WHERE kind = 'tool'
