SELECT
    conversation_id, turn_id, trace_id,
    m.* REPLACE (messages_before + position AS position),
    whole_bodies.* EXCLUDE (body_key)
FROM derived.messages m
JOIN derived.live_segments USING (segment_key)
JOIN derived.whole_bodies USING (body_key)
