SELECT * REPLACE (
    meta.whole(input) AS input, meta.whole(expected_output) AS expected_output, meta.whole(output) AS output,
    meta.whole(error) AS error
)
FROM derived.cases
JOIN facts.traces USING (trace_key)
