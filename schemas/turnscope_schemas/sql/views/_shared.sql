-- What the public views have in common. None of it is public.

CREATE OR REPLACE MACRO meta.instant(ns) AS make_timestamptz((ns // 1000)::BIGINT);

CREATE OR REPLACE MACRO meta.elapsed_ms(started, ended) AS
    CASE WHEN ended >= started THEN (epoch_us(ended) - epoch_us(started)) / 1000 END;

-- The cell of a long value holds a reference to its pieces. The migration that made `facts.pieces` has the layout.
CREATE OR REPLACE MACRO meta.is_long(cell) AS starts_with(cell, chr(2));

CREATE OR REPLACE MACRO meta.reference(cell) AS
    CASE WHEN meta.is_long(cell) THEN split_part(cell, chr(2), 2)::BIGINT[] END;

CREATE OR REPLACE MACRO meta.size(cell) AS coalesce(meta.reference(cell)[1], strlen(cell));

CREATE OR REPLACE MACRO meta.preview(cell) AS
    CASE WHEN meta.is_long(cell) THEN substring(cell, strpos(cell, ']') + 2) ELSE left(cell, 1000) END;

-- `_long_value` and `_filled` serve other DuckDB clients. turnscope hides them behind faster ones, in sql_functions.py.
CREATE OR REPLACE MACRO _long_value(cell) AS (
    SELECT string_agg(piece, '' ORDER BY text_number, pieces.position)
    FROM unnest(meta.reference(cell)[2:]) WITH ORDINALITY AS used(text_key, text_number)
    JOIN facts.pieces USING (text_key)
);

-- Call this after a view's joins and grouping, so that it runs only for the rows that are returned.
CREATE OR REPLACE MACRO meta.whole(cell) AS CASE WHEN meta.is_long(cell) THEN _long_value(cell) ELSE cell END;

CREATE OR REPLACE MACRO _filled(template, fragment_keys, is_last) AS (
    SELECT string_agg(stretch || coalesce(meta.whole(fragment), ''), '' ORDER BY place)::JSON
    FROM (
        SELECT stretch, place, CASE WHEN place < len(stretches) THEN
            (fragment_keys::BIGINT[])[CASE WHEN is_last THEN place - len(stretches) ELSE place END]
        END AS content_key
        FROM (SELECT string_split(template, chr(1)) AS stretches), unnest(stretches) WITH ORDINALITY AS each(stretch, place)
    )
    LEFT JOIN facts.contents USING (content_key)
);

-- Puts the fragments back into a template. A record's two templates take its first keys and its last keys.
CREATE OR REPLACE MACRO meta.filled(cell, fragment_keys, is_last) AS
    CASE WHEN fragment_keys = '[]' THEN meta.whole(cell)::JSON
    ELSE _filled(meta.whole(cell), fragment_keys, is_last) END;

-- A template as valid JSON, with null for each value that was cut out: a string, a string of items, or any other.
-- A pattern that can start in only one way takes half the time, so the last kind has a step of its own.
CREATE OR REPLACE MACRO meta.unfilled(cell) AS
    replace(regexp_replace(meta.whole(cell), '"(?:\x01|\[\x01[\x01, ]*\])"', 'null', 'g'), chr(1), 'null')::JSON;

CREATE OR REPLACE MACRO meta.quoted(text, place) AS
    CASE WHEN place[3] = 1 THEN to_json(substring(text, place[1], place[2]))::VARCHAR
    ELSE substring(text, place[1], place[2]) END;

-- Both arguments must be whole values.
CREATE OR REPLACE MACRO meta.whole_parts(parts, text) AS
    CASE WHEN contains(parts, chr(1)) THEN array_to_string(
        list_transform(
            string_split(parts, chr(1)),
            lambda piece, i: CASE WHEN i % 2 = 1 THEN piece ELSE meta.quoted(text, TRY_CAST(piece AS INTEGER[])) END
        ),
        ''
    ) ELSE parts END;

CREATE OR REPLACE MACRO meta.parts_json(parts, text) AS
    coalesce(meta.whole_parts(parts, text)::JSON, json_array(json_object('type', 'text', 'content', text)));

-- `turn_order` is linking's order (start, length of history, digest), packed into one number because that sorts faster.
CREATE OR REPLACE VIEW derived.live_segments AS
SELECT *, (epoch_us(started_at)::HUGEINT << 64) + (history_length::HUGEINT << 32) + (turn_digest >> 32) AS turn_order
FROM derived.segments
WHERE NOT superseded;

CREATE OR REPLACE VIEW derived.turn_steps AS
SELECT
    conversation_id, turn_id, trace_id,
    s.* REPLACE (steps_before + step_index AS step_index, messages_before + message_position AS message_position),
    meta.elapsed_ms(s.started_at, s.ended_at) AS duration_ms,
    CASE WHEN s.error IS NULL THEN 'ok' ELSE 'error' END AS status
FROM derived.steps s
JOIN derived.live_segments USING (segment_key);

CREATE OR REPLACE VIEW derived.turn_messages AS
SELECT conversation_id, turn_id, trace_id, m.* REPLACE (messages_before + position AS position)
FROM derived.messages m
JOIN derived.live_segments USING (segment_key);

CREATE OR REPLACE VIEW derived.context_messages AS
SELECT
    conversation_id, turn_id, trace_id, span_id,
    generate_subscripts(context_keys::BIGINT[], 1) AS position,
    unnest(context_keys::BIGINT[]) AS body_key
FROM derived.turn_steps
WHERE kind = 'llm';

-- The rows of one of the two views above, each with its message.
CREATE OR REPLACE MACRO meta.with_bodies(view_name) AS TABLE
SELECT * REPLACE (
    meta.parts_json(parts, text) AS parts,
    coalesce(parts_preview::JSON, meta.parts_json(small_parts, small_text)) AS parts_preview
)
FROM (
    SELECT
        * REPLACE (
            meta.whole(text) AS text, meta.whole(reasoning) AS reasoning, meta.whole(tool_requests) AS tool_requests,
            meta.whole(parts) AS parts, meta.whole(parts_preview) AS parts_preview
        ),
        meta.preview(text) AS text_preview,
        meta.size(text) AS text_bytes,
        CASE WHEN parts_preview IS NULL THEN meta.whole(parts) END AS small_parts,
        CASE WHEN parts_preview IS NULL THEN meta.whole(text) END AS small_text
    FROM query_table(view_name)
    JOIN derived.bodies USING (body_key)
);
