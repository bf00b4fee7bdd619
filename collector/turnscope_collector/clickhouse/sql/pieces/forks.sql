-- Where each conversation's opening history was produced, on whichever receiver: the longest match, and of those the
-- latest that is earlier.
(
    SELECT conversation_id, argMax(source, preference) AS parent_id, argMax(source_turn, preference) AS parent_turn_id
    FROM (
        SELECT conversation_id, source, source_turn, (-toInt64(rank), source_order) AS preference
        FROM (
            SELECT conversation_id AS source, turn_id AS source_turn, share_order AS source_order, history
            FROM $segments
            ARRAY JOIN offers AS history
        ) AS offered
        ALL INNER JOIN (
            SELECT conversation_id, first_order, history, rank
            FROM (
                SELECT conversation_id, min(share_order) AS first_order, argMin(seeks, share_order) AS histories
                FROM $segments
                GROUP BY conversation_id
                HAVING max(is_named) = 1
            ) AS openings
            ARRAY JOIN histories AS history, arrayEnumerate(histories) AS rank
        ) AS sought USING (history)
        WHERE source_order < first_order
    ) AS matches
    GROUP BY conversation_id
) AS forks
