SELECT
    turn_id, conversation_id, turn_index, trace_id, span_id, agent_name, model, service_name, producer,
    $instant(started_us) AS started_at,
    $instant(ended_us) AS ended_at,
    if(ended_us >= started_us, (ended_us - started_us) / 1000, NULL) AS duration_ms,
    status, error, user_text, assistant_text, attributes, hints,
    $total_columns
FROM (
    SELECT
        turn_id, conversation_id, turn_digest,
        -- The first segment whose agent span has arrived stands for the turn, and the last such says how it ended.
        argMin(lead_trace_id, (turn_status = 'incomplete', share_order)) AS trace_id,
        argMin(lead_span_id, (turn_status = 'incomplete', share_order)) AS span_id,
        argMin(turn_attributes, (turn_status = 'incomplete', share_order)) AS attributes,
        argMax(turn_status, (turn_status != 'incomplete', share_order)) AS status,
        nullIf(
            argMax(if(turn_status = 'incomplete', '', ifNull(turn_error, '')), (turn_status != 'incomplete', share_order)),
            ''
        ) AS error,
        argMin(turn_agent, share_order) AS agent_name,
        argMax(turn_model, share_order) AS model,
        argMin(turn_service, share_order) AS service_name,
        argMin(dialect, share_order) AS producer,
        min(turn_started_us) AS started_us,
        max(turn_ended_us) AS ended_us,
        argMin(prompt, share_order) AS user_text,
        argMax(answer, share_order) AS assistant_text,
        argMin(advice, share_order) AS hints,
        $totals
    FROM $segments
    GROUP BY conversation_id, turn_id, turn_digest
) AS summed
ANY LEFT JOIN (
    SELECT conversation_id, digest AS turn_digest, toInt64(place) AS turn_index
    FROM (
        SELECT conversation_id, arraySort((each, at) -> at, groupArray(turn_digest), groupArray(turn_order)) AS digests
        FROM (
            SELECT conversation_id, turn_digest, min(share_order) AS turn_order
            FROM $segments
            GROUP BY conversation_id, turn_digest
        ) AS ordered
        GROUP BY conversation_id
    ) AS listed
    ARRAY JOIN digests AS digest, arrayEnumerate(digests) AS place
) AS numbered USING (conversation_id, turn_digest)
