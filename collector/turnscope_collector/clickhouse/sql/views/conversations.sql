SELECT
    conversation_id, name, agent_name, service_name,
    $instant(started_us) AS started_at,
    $instant(ended_us) AS ended_at,
    active_ms, turn_count, last_status, first_user_text, last_assistant_text,
    nullIf(parent_id, '') AS forked_from,
    nullIf(parent_turn_id, '') AS forked_at_turn_id,
    $total_columns
FROM (
    SELECT
        conversation_id,
        argMax(conversation_name, share_order) AS name,
        argMin(turn_agent, share_order) AS agent_name,
        argMin(turn_service, share_order) AS service_name,
        min(turn_started_us) AS started_us,
        max(turn_ended_us) AS ended_us,
        sum(if(turn_ended_us >= turn_started_us, turn_ended_us - turn_started_us, NULL)) / 1000 AS active_ms,
        toInt64(uniqExact(turn_digest)) AS turn_count,
        argMax(turn_status, share_order) AS last_status,
        argMin(prompt, share_order) AS first_user_text,
        argMax(answer, share_order) AS last_assistant_text,
        $totals
    FROM $segments
    GROUP BY conversation_id
) AS summed
ANY LEFT JOIN $forks USING (conversation_id)
