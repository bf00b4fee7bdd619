conversation_id, turn_id, trace_id, span_id, parent_span_id,
$instant(started_us) AS started_at,
$instant(ended_us) AS ended_at,
if(ended_us >= started_us, (ended_us - started_us) / 1000, NULL) AS duration_ms,
if(isNull(error), 'ok', 'error') AS status,
error,
steps_before + own_index AS step_index,
messages_before + own_position AS message_position,
depth, agent_name, run_span_id
