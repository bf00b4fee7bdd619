SELECT * REPLACE (meta.whole(error) AS error), cause_span_id AS caller_span_id
FROM derived.turn_steps
WHERE kind = 'agent'
