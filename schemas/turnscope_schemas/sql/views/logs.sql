SELECT
    trace_id, span_id,
    meta.instant(coalesce(nullif(time_ns, 0), nullif(observed_ns, 0))) AS logged_at,
    meta.whole(nullif(event_name, '')) AS event_name,
    severity_number,
    meta.whole(nullif(severity_text, '')) AS severity_text,
    meta.whole(resource) ->> '$."service.name"' AS service_name,
    meta.filled(attributes, content_keys, false) AS attributes,
    meta.unfilled(attributes) AS short_attributes,
    meta.filled(body, content_keys, true) AS body,
    meta.whole(resource)::JSON AS resource,
    meta.whole(scope)::JSON AS scope,
    coalesce(meta.whole(details), '{}')::JSON AS details,
    time_ns, observed_ns, ordinal,
    digest::VARCHAR AS log_id, session_id
FROM facts.logs
