SELECT *, $step_places, cause_span_id AS caller_span_id
FROM $steps
WHERE kind = 'agent'
