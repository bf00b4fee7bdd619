-- A fault that lasts is reported by each call that it affects. It stands at the first report, in the latest words.
SELECT
    conversation_id,
    kind,
    arg_min(turn_id, place) AS turn_id,
    arg_min(trace_id, place) AS trace_id,
    arg_min(span_id, place) AS span_id,
    any_value(cause) AS cause,
    arg_min(summary, place) AS summary,
    arg_max(message, place) AS message,
    sum(tokens)::BIGINT AS tokens,
    round(sum(cost_usd), 12) AS cost_usd
FROM (
    SELECT f.*, conversation_id, turn_id, trace_id, (turn_order, rank) AS place
    FROM derived.findings f
    JOIN derived.live_segments s
        ON f.trace_key = s.trace_key AND f.turn_digest = s.turn_digest AND turn_span_id = s.span_id
    WHERE kind NOT IN (SELECT unnest(string_split(value, ',')) FROM meta.settings WHERE name = 'findings_off')
)
GROUP BY conversation_id, kind, subject
HAVING count(message) > 0
