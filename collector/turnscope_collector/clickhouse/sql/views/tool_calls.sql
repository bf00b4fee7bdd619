SELECT
    $step_columns,
    cause_span_id AS llm_span_id, tool_call_id, tool_name, arguments, result, outcome
FROM $steps
WHERE kind = 'tool'
