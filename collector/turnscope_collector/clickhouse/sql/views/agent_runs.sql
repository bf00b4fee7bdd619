SELECT
    $step_columns,
    cause_span_id AS caller_span_id, agent_id, agent_version
FROM $steps
WHERE kind = 'agent'
