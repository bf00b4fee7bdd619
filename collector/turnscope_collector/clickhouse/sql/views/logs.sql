SELECT
    nullIf(ifNull(sent_trace_id, owner), '') AS trace_id, span_id,
    if(at_ns = 0, NULL, logged_us) AS logged_at,
    event_name, severity_number, severity_text, service_name,
    nullIf($filled(body), '') AS body,
    $filled(attributes) AS attributes,
    $unfilled(attributes) AS short_attributes,
    resource, scope, details, time_ns, observed_ns, ordinal, toString(slot) AS log_id, session_id
FROM (
    SELECT
        trace_id AS owner, span_id, slot, at_ns, logged_us, event_name, severity_number, severity_text, service_name,
        body_template, attributes_template, resource, scope, details, time_ns, observed_ns, ordinal,
        session_id, sent_trace_id,
        arrayResize(fragments, gaps, '') AS attributes_fragments,
        arrayFilter((each, place) -> place > gaps, fragments, arrayEnumerate(fragments)) AS body_fragments
    FROM (
        SELECT
            *, toInt64(intDiv(at_ns, 1000)) AS logged_us, length(splitByChar('\x01', attributes_template)) - 1 AS gaps
        FROM $db.stored_logs FINAL
        WHERE deleted = 0
    ) AS stored
    ANY LEFT JOIN $fragments(logs)
) AS gathered
