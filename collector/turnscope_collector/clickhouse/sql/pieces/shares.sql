-- Each segment that counts, with its place in its turn. A turn's segments may come from several receivers, so this is
-- settled here: they follow one another in linking's order, and an imported history yields to real spans.
(
    SELECT
        conversation_id,
        share AS share_order,
        toInt64(messages_through) - own_messages AS messages_before,
        toInt64(steps_through) - own_steps AS steps_before
    FROM (
        SELECT
            conversation_id,
            groupArray(share_order) AS orders,
            arraySort(orders) AS sorted_orders,
            arraySort((flag, place) -> place, groupArray(is_imported), orders) AS imports,
            arraySort((total, place) -> place, groupArray(message_count), orders) AS message_counts,
            arraySort((total, place) -> place, groupArray(step_count), orders) AS step_counts,
            greatest(1, indexOf(imports, 0)) AS first_to_count
        FROM $db.stored_segments FINAL
        WHERE deleted = 0
        GROUP BY conversation_id, turn_digest
    ) AS grouped
    ARRAY JOIN
        sorted_orders AS share,
        arrayEnumerate(imports) AS rank,
        imports AS is_import,
        arrayMap((total, flag) -> total * (1 - flag), message_counts, imports) AS own_messages,
        arrayMap((total, flag) -> total * (1 - flag), step_counts, imports) AS own_steps,
        arrayCumSum(arrayMap((total, flag) -> total * (1 - flag), message_counts, imports)) AS messages_through,
        arrayCumSum(arrayMap((total, flag) -> total * (1 - flag), step_counts, imports)) AS steps_through
    WHERE is_import = 0 OR rank = first_to_count
) AS shares USING (conversation_id, share_order)
