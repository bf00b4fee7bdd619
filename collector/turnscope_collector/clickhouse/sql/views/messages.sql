SELECT *, messages_before + position AS out_position, $parts
FROM (
    SELECT conversation_id, share_order, turn_id, trace_id, $columns(message)
    FROM $db.stored_segments FINAL
    ARRAY JOIN message
    WHERE deleted = 0
) AS stored
ALL INNER JOIN $shares
