-- Each join tries one way of naming a target. A join that finds nothing gives 0 or an empty text.
SELECT
    *,
    if(found_conversation_id = '', stated_conversation_id, found_conversation_id) AS conversation_id,
    nullIf(if(is_about_conversation, '', found_turn_id), '') AS turn_id,
    nullIf(multiIf(call_trace_id != '', call_trace_id, is_settled OR found_trace_id = '', aimed_trace_id, found_trace_id), '') AS out_trace_id,
    nullIf(if(call_span_id = '', aimed_span_id, call_span_id), '') AS out_span_id
FROM (
    SELECT
        *,
        multiIf(
            call_turn != 0, call_turn, named_turn != 0, named_turn, is_linked AND linked_turn != 0, linked_turn,
            is_linked AND only_turn != 0, only_turn, own_turn
        ) AS chosen_turn
    FROM (
        SELECT *
        FROM (
            SELECT *
            FROM (
                SELECT *
                FROM (
                    SELECT
                        *, ifNull(response_id, '') AS aimed_response_id, ifNull(stated_turn_id, '') AS aimed_turn_id,
                        ifNull(target_trace_id, '') AS aimed_trace_id, ifNull(span_id, '') AS aimed_span_id,
                        ifNull(turn_digest, toUInt64(0)) AS own_turn
                    FROM $rows(scores)
                ) AS stored
                ANY LEFT JOIN (
                    SELECT
                        assumeNotNull(step.response_id) AS aimed_response_id, turn_digest AS call_turn,
                        trace_id AS call_trace_id, step.span_id AS call_span_id
                    FROM $db.stored_segments FINAL
                    ARRAY JOIN step
                    WHERE deleted = 0 AND aimed_response_id != ''
                ) AS calls USING (aimed_response_id)
            ) AS by_response
            ANY LEFT JOIN (
                SELECT turn_id AS aimed_turn_id, turn_digest AS named_turn FROM $rows(segments)
            ) AS named USING (aimed_turn_id)
        ) AS by_turn
        ANY LEFT JOIN (
            SELECT trace_id AS aimed_trace_id, span_id AS aimed_span_id, turn_digest AS linked_turn FROM $rows(span_turns)
        ) AS linked USING (aimed_trace_id, aimed_span_id)
    ) AS by_span
    ANY LEFT JOIN (
        SELECT trace_id AS aimed_trace_id, min(turn_digest) AS only_turn
        FROM $rows(segments)
        WHERE ifNull(purpose, '') != 'evaluation'
        GROUP BY aimed_trace_id HAVING count() = 1
    ) AS traces USING (aimed_trace_id)
) AS by_trace
ANY LEFT JOIN (
    SELECT
        turn_digest AS chosen_turn, conversation_id AS found_conversation_id, turn_id AS found_turn_id,
        trace_id AS found_trace_id
    FROM $rows(segments)
) AS found USING (chosen_turn)
