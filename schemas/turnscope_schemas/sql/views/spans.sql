SELECT
    trace_id, span_id, parent_span_id,
    meta.whole(name) AS name,
    coalesce(['internal', 'server', 'client', 'producer', 'consumer'][greatest(kind, 0)], 'unspecified') AS kind,
    meta.instant(start_ns) AS started_at,
    meta.instant(end_ns) AS ended_at,
    CASE WHEN end_ns >= start_ns THEN (end_ns - start_ns) / 1e6 END AS duration_ms,
    CASE status_code WHEN 1 THEN 'ok' WHEN 2 THEN 'error' ELSE 'unset' END AS status,
    meta.whole(nullif(status_message, '')) AS status_message,
    meta.whole(resource) ->> '$."service.name"' AS service_name,
    meta.filled(attributes, content_keys, false) AS attributes,
    meta.unfilled(attributes) AS short_attributes,
    coalesce(meta.filled(events, content_keys, true), '[]'::JSON) AS events,
    meta.whole(resource)::JSON AS resource,
    meta.whole(scope)::JSON AS scope,
    coalesce(meta.whole(details), '{}')::JSON AS details,
    start_ns, end_ns
FROM facts.spans
