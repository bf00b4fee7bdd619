SELECT *, $step_places, toInt64(length(context_keys)) AS context_length
FROM (
    SELECT *
    FROM (SELECT * FROM $steps WHERE kind = 'llm') AS calls
    ANY LEFT JOIN (
        SELECT digest AS instructions_key, text AS system_instructions
        FROM $db.stored_bodies FINAL
        WHERE role = 'system' AND deleted = 0
    ) AS instructions USING (instructions_key)
) AS instructed
ANY LEFT JOIN (
    SELECT digest AS definitions_key, text AS tool_definitions
    FROM $db.stored_bodies FINAL
    WHERE role = 'tool_definitions' AND deleted = 0
) AS definitions USING (definitions_key)
