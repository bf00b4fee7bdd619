WITH
    leaders AS NOT MATERIALIZED (
        SELECT turn_digest, conversation_id, turn_id, trace_id, purpose FROM derived.live_segments WHERE leads
    ),
    -- These name a target that their own trace does not hold. Most databases have few or none.
    unsettled AS NOT MATERIALIZED (FROM derived.scores WHERE NOT is_settled AND source <> 'mark'),
    responses AS (
        SELECT response_id, min((turn_digest, trace_id, s.span_id)) AS call
        FROM (FROM derived.steps SEMI JOIN unsettled USING (response_id)) s
        JOIN derived.live_segments USING (segment_key)
        GROUP BY ALL
    ),
    named_turns AS (
        SELECT turn_id AS stated_turn_id, min(turn_digest) AS named_turn
        FROM leaders SEMI JOIN unsettled ON turn_id = stated_turn_id
        GROUP BY ALL
    ),
    linked_spans AS (
        SELECT trace_id AS target_trace_id, span_id, turn_digest AS linked_turn
        FROM (FROM derived.span_turns SEMI JOIN (FROM unsettled WHERE is_linked) USING (span_id))
        JOIN facts.traces USING (trace_key)
    ),
    linked_traces AS (
        SELECT trace_id AS target_trace_id, min(turn_digest) AS only_turn
        FROM derived.segments SEMI JOIN (FROM unsettled WHERE is_linked) ON trace_id = target_trace_id
        WHERE purpose IS DISTINCT FROM 'evaluation'
        GROUP BY ALL HAVING count(*) = 1
    ),
    found AS (
        SELECT unsettled.* REPLACE (
            coalesce(call[1], named_turn, linked_turn, CASE WHEN is_linked THEN only_turn END, turn_digest) AS turn_digest,
            coalesce(call[2], target_trace_id) AS target_trace_id,
            coalesce(call[3], span_id) AS span_id
        )
        FROM unsettled
        LEFT JOIN responses USING (response_id)
        LEFT JOIN named_turns USING (stated_turn_id)
        LEFT JOIN linked_spans USING (target_trace_id, span_id)
        LEFT JOIN linked_traces USING (target_trace_id)
    )
SELECT
    * REPLACE (
        CASE WHEN NOT is_about_conversation THEN turn_id END AS turn_id,
        meta.whole(comment) AS comment, meta.whole(error) AS error, meta.whole(expected_output) AS expected_output
    )
FROM (
    -- Apart, so that a filter on the conversation reaches the segments.
    SELECT own.*, conversation_id, turn_id, target_trace_id AS trace_id
    FROM (FROM derived.scores WHERE is_settled) own LEFT JOIN leaders USING (turn_digest)
    UNION ALL
    SELECT found.*, coalesce(conversation_id, stated_conversation_id), turn_id, coalesce(trace_id, target_trace_id)
    FROM found LEFT JOIN leaders USING (turn_digest)
    UNION ALL
    -- Apart, so that a query for marks skips the search above. A mark names its turn by id, or else by its span.
    SELECT marks.*, conversation_id, turn_id, coalesce(trace_id, target_trace_id)
    FROM (FROM derived.scores WHERE NOT is_settled AND source = 'mark') marks
    LEFT JOIN (
        SELECT turn_id AS stated_turn_id, min(turn_digest) AS named_turn FROM leaders
        WHERE turn_id IN (SELECT stated_turn_id FROM derived.scores WHERE source = 'mark') GROUP BY ALL
    ) USING (stated_turn_id)
    LEFT JOIN leaders ON leaders.turn_digest = coalesce(named_turn, marks.turn_digest)
)
