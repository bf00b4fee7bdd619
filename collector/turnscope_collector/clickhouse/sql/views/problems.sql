SELECT trace_id, span_id, problem
FROM $db.stored_problems FINAL
WHERE deleted = 0
