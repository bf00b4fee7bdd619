SELECT
    *, $step_places,
    $preview(query) AS query_preview,
    ifNull($size(query), 0) + ifNull($size(documents), 0) AS content_bytes
FROM $steps
WHERE kind IN ('retrieval', 'embedding')
