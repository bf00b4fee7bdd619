-- What the public views have in common. None of it is public.

CREATE OR REPLACE MACRO meta.instant(ns) AS make_timestamptz((ns // 1000)::BIGINT);

CREATE OR REPLACE MACRO meta.elapsed_ms(started, ended) AS
    CASE WHEN ended >= started THEN (epoch_us(ended) - epoch_us(started)) / 1000 END;

-- Puts fragments back into stored JSON. `skipped` is how many the record's earlier column took.
CREATE OR REPLACE MACRO meta.filled(template, fragments, skipped) AS
    array_to_string(
        list_transform(
            string_split(template, chr(1)),
            lambda piece, i: CASE WHEN i = 1 THEN piece ELSE fragments[skipped + i - 1] || piece END
        ),
        ''
    )::JSON;

CREATE OR REPLACE MACRO meta.gaps(template) AS len(string_split(template, chr(1))) - 1;

CREATE OR REPLACE MACRO meta.quoted(text, place) AS
    CASE WHEN place[3] = 1 THEN to_json(substring(text, place[1], place[2]))::VARCHAR
    ELSE substring(text, place[1], place[2]) END;

CREATE OR REPLACE MACRO meta.whole_parts(parts, text) AS
    CASE WHEN contains(parts, chr(1)) THEN array_to_string(
        list_transform(
            string_split(parts, chr(1)),
            lambda piece, i: CASE WHEN i % 2 = 1 THEN piece ELSE meta.quoted(text, TRY_CAST(piece AS INTEGER[])) END
        ),
        ''
    ) ELSE parts END;

-- `turn_order` is linking's order (start, length of history, digest), packed into one number because that sorts faster.
CREATE OR REPLACE VIEW derived.live_segments AS
SELECT *, (epoch_us(started_at)::HUGEINT << 64) + (history_length::HUGEINT << 32) + (turn_digest >> 32) AS turn_order
FROM derived.segments
WHERE NOT superseded;

CREATE OR REPLACE VIEW derived.whole_bodies AS
SELECT
    body_key, role, text, reasoning, tool_requests,
    coalesce(meta.whole_parts(parts, text)::JSON, json_array(json_object('type', 'text', 'content', text))) AS parts
FROM derived.bodies;

CREATE OR REPLACE VIEW derived.turn_steps AS
SELECT
    conversation_id, turn_id, trace_id,
    s.* REPLACE (steps_before + step_index AS step_index, messages_before + message_position AS message_position),
    meta.elapsed_ms(s.started_at, s.ended_at) AS duration_ms,
    CASE WHEN s.error IS NULL THEN 'ok' ELSE 'error' END AS status
FROM derived.steps s
JOIN derived.live_segments USING (segment_key);
