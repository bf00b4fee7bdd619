-- The fragments are grouped and joined, never a subquery per row: DuckDB then skips them when no column needs them.
WITH stored AS NOT MATERIALIZED (FROM facts.spans JOIN facts.traces USING (trace_key))
SELECT
    trace_id, span_id, parent_span_id, name,
    coalesce(['internal', 'server', 'client', 'producer', 'consumer'][greatest(kind, 0)], 'unspecified') AS kind,
    meta.instant(start_ns) AS started_at,
    meta.instant(end_ns) AS ended_at,
    CASE WHEN end_ns >= start_ns THEN (end_ns - start_ns) / 1e6 END AS duration_ms,
    CASE status_code WHEN 1 THEN 'ok' WHEN 2 THEN 'error' ELSE 'unset' END AS status,
    nullif(status_message, '') AS status_message,
    resource ->> '$."service.name"' AS service_name,
    meta.filled(attributes, fragments, 0) AS attributes,
    meta.filled(coalesce(events, '[]'), fragments, meta.gaps(attributes)) AS events,
    resource::JSON AS resource,
    scope::JSON AS scope,
    coalesce(details, '{}')::JSON AS details,
    start_ns, end_ns
FROM stored
LEFT JOIN (
    SELECT trace_id, span_id, list(fragment ORDER BY place) AS fragments
    FROM (
        SELECT trace_id, span_id, unnest(content_keys::BIGINT[]) AS content_key,
            generate_subscripts(content_keys::BIGINT[], 1) AS place
        FROM stored
    )
    JOIN facts.contents USING (content_key)
    GROUP BY trace_id, span_id
) USING (trace_id, span_id)
