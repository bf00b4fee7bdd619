SELECT *, $step_places, cause_span_id AS llm_span_id
FROM $steps
WHERE kind = 'tool'
