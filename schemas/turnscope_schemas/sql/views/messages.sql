SELECT
    conversation_id, turn_id, messages_before + position AS position, depth, m.agent_name,
    role, text, reasoning, parts, tool_requests,
    trace_id, m.span_id, run_span_id
FROM derived.messages m
JOIN derived.live_segments USING (segment_key)
JOIN derived.whole_bodies USING (body_key)
