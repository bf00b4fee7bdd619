-- The segments that count, without their messages and steps.
(
    SELECT *
    FROM (
        SELECT
            conversation_id, share_order, turn_id, turn_digest, trace_id AS lead_trace_id, lead_span_id,
            turn_started_us, turn_ended_us, turn_status, turn_error, conversation_name, turn_agent, turn_model,
            turn_service, dialect, advice, prompt, answer, turn_attributes, turn_input, turn_output, turn_cache_read,
            turn_cache_write, turn_reasoning, turn_cost, turn_llm_calls, turn_tool_calls, turn_errors,
            is_named, offers, seeks
        FROM $db.stored_segments FINAL
        WHERE deleted = 0
    ) AS stored
    ALL INNER JOIN $shares
) AS segments
