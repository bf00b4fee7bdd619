SELECT trace_id, span_id, service_name, scope_name, hint
FROM derived.unread_traces
JOIN facts.traces USING (trace_key)
ANTI JOIN (SELECT DISTINCT producer FROM derived.segments) ON producer = repeats_logs_of
