-- The fragments of each row of a table, in order.
(
    SELECT trace_id, slot, arraySort((each, at) -> at, groupArray(fragment), groupArray(place)) AS fragments
    FROM (SELECT digest, fragment FROM $db.stored_fragments FINAL WHERE deleted = 0) AS shared
    ALL INNER JOIN (
        SELECT trace_id, slot, digest, place
        FROM $db.stored_$argument FINAL
        ARRAY JOIN digests AS digest, arrayEnumerate(digests) AS place
        WHERE deleted = 0
    ) AS wanted USING (digest)
    GROUP BY trace_id, slot
) AS found USING (trace_id, slot)
