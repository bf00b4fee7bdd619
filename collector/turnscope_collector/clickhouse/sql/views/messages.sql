SELECT
    conversation_id, turn_id, messages_before + own_position AS position, depth, agent_name,
    role, text, reasoning,
    $parts,
    tool_requests, trace_id, span_id, run_span_id
FROM (
    SELECT
        conversation_id, share_order, turn_id, trace_id, message.position AS own_position, message.depth AS depth,
        message.agent_name AS agent_name, message.role AS role, message.text AS text, message.reasoning AS reasoning,
        message.tool_requests AS tool_requests,
        message.stored_parts AS stored_parts, message.span_id AS span_id, message.run_span_id AS run_span_id
    FROM $db.stored_segments FINAL
    ARRAY JOIN message
    WHERE deleted = 0
) AS stored
ALL INNER JOIN $shares
