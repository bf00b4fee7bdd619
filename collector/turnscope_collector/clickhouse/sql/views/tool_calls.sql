SELECT
    *, $step_places,
    cause_span_id AS llm_span_id,
    $preview(arguments) AS arguments_preview,
    $size(arguments) AS arguments_bytes,
    $preview(result) AS result_preview,
    $size(result) AS result_bytes
FROM $steps
WHERE kind = 'tool'
