SELECT trace_id, span_id, meta.whole(problem) AS problem
FROM derived.problems
JOIN facts.traces USING (trace_key)
