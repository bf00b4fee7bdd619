WITH reports AS NOT MATERIALIZED (
    SELECT f.*, conversation_id, turn_id, trace_id, (turn_order, rank) AS place
    FROM derived.findings f
    JOIN derived.live_segments s
        ON f.trace_key = s.trace_key AND f.turn_digest = s.turn_digest AND turn_span_id = s.span_id
    WHERE kind NOT IN (SELECT unnest(string_split(value, ',')) FROM meta.settings WHERE name = 'findings_off')
)
SELECT conversation_id, kind, turn_id, trace_id, span_id, cause, summary, message, tokens, cost_usd
FROM reports
WHERE NOT is_lasting
UNION ALL
-- A fault that lasts is reported by each call that it affects. It stands at the first report, in the latest words.
SELECT
    conversation_id, kind, arg_min(turn_id, place), arg_min(trace_id, place), arg_min(span_id, place), any_value(cause),
    arg_min(summary, place), arg_max(message, place), sum(tokens)::BIGINT, round(sum(cost_usd), 12)
FROM reports
WHERE is_lasting
GROUP BY conversation_id, kind, subject
HAVING count(message) > 0
