-- A fault that lasts is reported by each call that it affects. It stands at the first report, in the latest words.
SELECT
    conversation_id,
    kind,
    argMin(turn_id, (share_order, rank)) AS out_turn_id,
    argMin(trace_id, (share_order, rank)) AS out_trace_id,
    argMin(span_id, (share_order, rank)) AS out_span_id,
    any(cause) AS out_cause,
    argMin(summary, (share_order, rank)) AS out_summary,
    argMax(ifNull(message, ''), (isNotNull(message), share_order, rank)) AS out_message,
    sum(tokens) AS out_tokens,
    round(sum(cost_usd), 12) AS out_cost_usd
FROM $rows(findings) AS reports
ALL INNER JOIN (
    SELECT conversation_id, turn_id, trace_id, turn_digest, span_id AS turn_span_id, share_order FROM $segments
) AS turns USING (trace_id, turn_digest, turn_span_id)
GROUP BY conversation_id, kind, subject
HAVING out_message != ''
