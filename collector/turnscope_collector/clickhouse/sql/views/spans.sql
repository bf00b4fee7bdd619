SELECT
    trace_id, span_id, parent_span_id, name,
    transform(kind_code, [1, 2, 3, 4, 5], ['internal', 'server', 'client', 'producer', 'consumer'], 'unspecified') AS kind,
    started_at, ended_at,
    if(end_ns >= start_ns, (end_ns - start_ns) / 1e6, NULL) AS duration_ms,
    transform(status_code, [1, 2], ['ok', 'error'], 'unset') AS status,
    status_message, service_name,
    $filled(attributes) AS attributes,
    $unfilled(attributes) AS short_attributes,
    $filled(events) AS events,
    resource, scope, details, start_ns, end_ns
FROM (
    SELECT
        *,
        arrayResize(fragments, gaps, '') AS attributes_fragments,
        arrayFilter((each, place) -> place > gaps, fragments, arrayEnumerate(fragments)) AS events_fragments
    FROM (
        SELECT
            *, at_ns AS start_ns, toInt64(intDiv(at_ns, 1000)) AS started_at, toInt64(intDiv(end_ns, 1000)) AS ended_at,
            length(splitByChar('\x01', attributes_template)) - 1 AS gaps
        FROM $db.stored_spans FINAL
        WHERE deleted = 0
    ) AS stored
    ANY LEFT JOIN $fragments(spans)
) AS gathered
