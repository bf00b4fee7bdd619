-- Quicker ways to what the views hold, for turnscope's own readers. None of it is public, and ClickHouse does without.

-- Planning a query on a view takes 10 to 50 ms, even if it finds nothing. This says which queries can be left out.
-- A kind has a checksum if it has rows. That may cover more rows than the view gives.
CREATE OR REPLACE MACRO _inventory(conversation_ids, large_bytes) AS TABLE
WITH own AS MATERIALIZED (FROM derived.segments WHERE conversation_id IN (SELECT unnest(conversation_ids)))
SELECT kind, sum(checksum) AS checksum
FROM (
    -- Messages and steps change only with their segment's key. Linking sets the other columns.
    SELECT 'turns', hash(segment_key, conversation_id, superseded, leads, steps_before, messages_before) FROM own
    UNION ALL
    SELECT 'forks', 1 FROM own WHERE forked_from IS NOT NULL
    UNION ALL
    SELECT 'forks', 1 FROM derived.segments WHERE forked_from IN (SELECT unnest(conversation_ids))
    UNION ALL
    SELECT 'large_values', 1 FROM derived.messages SEMI JOIN own USING (segment_key)
    SEMI JOIN (SELECT body_key FROM derived.bodies WHERE parts_bytes > large_bytes) USING (body_key)
    UNION ALL
    SELECT if(kind = 'tool', 'large_values', 'retrievals'), 1 FROM derived.steps SEMI JOIN own USING (segment_key)
    WHERE kind IN ('retrieval', 'embedding') OR meta.is_long(arguments) OR meta.is_long(result)
    UNION ALL
    SELECT 'findings', hash(f) FROM derived.findings f SEMI JOIN own USING (trace_key)
    UNION ALL
    SELECT 'findings', hash(value) FROM meta.settings WHERE name = 'findings_off'
    UNION ALL
    SELECT 'running_steps', hash(r) FROM derived.running_steps r SEMI JOIN own USING (trace_key)
    UNION ALL
    SELECT if(source = 'mark', 'marks', 'scores'), hash(trace_key, turn_digest, name, value, comment, scored_at)
    FROM derived.scores WHERE NOT is_settled OR turn_digest IN (SELECT turn_digest FROM own)
) AS found(kind, checksum)
GROUP BY kind;

CREATE OR REPLACE MACRO _any_mark() AS TABLE SELECT 1 FROM derived.scores WHERE source = 'mark' LIMIT 1;

-- These columns of `conversations`, without summing up the others.
CREATE OR REPLACE MACRO _turn_counts() AS TABLE
SELECT count(*) FILTER (leads) AS turn_count, if(count(purpose) = count(*), min(purpose), NULL) AS purpose
FROM derived.segments WHERE NOT superseded GROUP BY conversation_id;

-- These columns of `turns`, without summing up each turn.
CREATE OR REPLACE MACRO _turn_ids() AS TABLE
SELECT conversation_id, turn_id, trace_id, started_at FROM derived.segments WHERE leads AND NOT superseded;

-- `llm_calls` and `tool_calls` together, without their content.
CREATE OR REPLACE MACRO _calls() AS TABLE
SELECT conversation_id, turn_id, started_at, step_index, status, kind = 'tool' AS is_tool
FROM derived.turn_steps WHERE kind IN ('llm', 'tool');

-- The texts that match a pattern, and where they stand: the twin of the reader's `clickhouse.SEARCHABLE`, but for marks.
-- Through the views, a message would be read again for each turn or call that holds it.
-- It reads the messages and traces from the given keys on. A conversation's name has no turn.
CREATE OR REPLACE MACRO _matching_texts(pattern, first_body, first_trace) AS TABLE
WITH
    bodies AS MATERIALIZED (
        SELECT body_key, role, concat_ws(' ', text, reasoning, requests) AS words
        FROM (
            SELECT
                body_key, role, meta.whole(text) AS text, meta.whole(reasoning) AS reasoning,
                meta.whole(tool_requests) AS requests
            FROM derived.bodies WHERE body_key >= first_body AND role <> 'tool_definitions'
        )
        WHERE regexp_matches(text, pattern) OR regexp_matches(reasoning, pattern) OR regexp_matches(requests, pattern)
    ),
    segments AS NOT MATERIALIZED (FROM derived.live_segments WHERE trace_key >= first_trace),
    steps AS NOT MATERIALIZED (FROM derived.steps WHERE trace_key >= first_trace)
SELECT conversation_id, turn_id, tier, messages_before + position AS position, words
FROM (
    SELECT segment_key, if(role = 'system', 3, 1) AS tier, position, words
    FROM derived.messages JOIN bodies USING (body_key) WHERE trace_key >= first_trace
    UNION ALL
    SELECT segment_key, 3, message_position, words
    FROM steps JOIN (FROM bodies WHERE role = 'system') ON body_key = instructions_key
    UNION ALL
    SELECT segment_key, if(kind IN ('llm', 'tool'), 1, 2), message_position, concat_ws(
        ' ', if(kind = 'agent', agent_name, tool_name), meta.whole(arguments), meta.whole(query), meta.whole(documents),
        meta.whole(error)
    )
    FROM steps
    WHERE CASE kind
        WHEN 'tool' THEN regexp_matches(tool_name, pattern) OR regexp_matches(meta.whole(arguments), pattern)
        WHEN 'agent' THEN regexp_matches(agent_name, pattern)
        WHEN 'llm' THEN false
        ELSE regexp_matches(concat_ws(' ', meta.whole(query), meta.whole(documents)), pattern)
    END OR regexp_matches(meta.whole(error), pattern)
)
JOIN segments USING (segment_key)
UNION ALL
FROM (
    SELECT conversation_id, turn_id, 2, 0, concat_ws(
        ' ', arg_min(user_id, steps_before), arg_min(environment, steps_before), arg_min(app_version, steps_before)
    ) AS words
    FROM segments WHERE coalesce(user_id, environment, app_version) IS NOT NULL
    GROUP BY conversation_id, turn_id, turn_digest
    UNION ALL
    SELECT conversation_id, NULL, 2, 0, arg_max(conversation_name, turn_order)
    FROM segments WHERE conversation_name IS NOT NULL
    GROUP BY conversation_id
)
WHERE regexp_matches(words, pattern);

-- Where about the last so many messages to be stored begin, and the same share of the traces.
CREATE OR REPLACE MACRO _newest_keys(messages) AS TABLE
SELECT last_body - messages AS first_body, (last_trace - traces * messages / bodies)::BIGINT AS first_trace, bodies
FROM
    (SELECT max(body_key) AS last_body, count(*) AS bodies FROM derived.bodies),
    (SELECT max(trace_key) AS last_trace, max(trace_key) - min(trace_key) AS traces FROM derived.segments);

-- Differs once a conversation's rows in `conversations` or `turns` do.
CREATE OR REPLACE MACRO _conversation_checksums() AS TABLE
SELECT conversation_id, bit_xor(hash(segment_key, conversation_id, forked_from, leads, steps_before)) AS checksum
FROM derived.segments WHERE NOT superseded GROUP BY conversation_id;
