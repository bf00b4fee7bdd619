WITH stored AS NOT MATERIALIZED (
    SELECT l.*, trace_id FROM facts.logs l JOIN facts.traces USING (trace_key)
)
SELECT
    nullif(trace_id, '') AS trace_id, span_id,
    meta.instant(coalesce(nullif(time_ns, 0), nullif(observed_ns, 0))) AS logged_at,
    nullif(event_name, '') AS event_name,
    severity_number,
    nullif(severity_text, '') AS severity_text,
    resource ->> '$."service.name"' AS service_name,
    meta.filled(body, fragments, meta.gaps(attributes)) AS body,
    meta.filled(attributes, fragments, 0) AS attributes,
    resource::JSON AS resource,
    scope::JSON AS scope,
    coalesce(details, '{}')::JSON AS details,
    time_ns, observed_ns, ordinal
FROM stored
LEFT JOIN (
    SELECT trace_id, digest, list(fragment ORDER BY place) AS fragments
    FROM (
        SELECT trace_id, digest, unnest(content_keys::BIGINT[]) AS content_key,
            generate_subscripts(content_keys::BIGINT[], 1) AS place
        FROM stored
    )
    JOIN (SELECT content_key, fragment FROM facts.contents) USING (content_key)
    GROUP BY trace_id, digest
) USING (trace_id, digest)
