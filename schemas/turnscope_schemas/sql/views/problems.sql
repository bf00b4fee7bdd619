SELECT trace_id, span_id, problem
FROM derived.problems
JOIN facts.traces USING (trace_key)
