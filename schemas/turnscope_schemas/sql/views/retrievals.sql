SELECT
    * REPLACE (meta.whole(error) AS error, meta.whole(query) AS query, meta.whole(documents)::JSON AS documents),
    meta.preview(query) AS query_preview,
    coalesce(meta.size(query), 0) + coalesce(meta.size(documents), 0) AS content_bytes
FROM derived.turn_steps
WHERE kind IN ('retrieval', 'embedding')
