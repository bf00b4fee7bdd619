SELECT r.*, conversation_id, turn_id, trace_id
FROM derived.running_steps r
JOIN derived.live_segments s ON r.trace_key = s.trace_key AND r.turn_digest = s.turn_digest AND turn_span_id = s.span_id
