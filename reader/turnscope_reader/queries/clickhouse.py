"""The larger pieces of the queries, as ClickHouse spells them. They keep to what old and new servers both accept."""

NO_HITS = """(
    SELECT *, CAST(NULL AS Nullable(String)) AS snippet, CAST(NULL AS Nullable(String)) AS hit_turn_id
    FROM {view} WHERE {where}
) chosen"""
WITH_HITS = """(
    SELECT * FROM (SELECT * FROM {view} WHERE {where}) passing ALL INNER JOIN ({hits}) hits USING ({key})
) chosen"""

HITS = """
    SELECT
        {key},
        substringUTF8(extract(best_words, {from_near_first}), 1, 240) AS snippet,
        nullIf(best_turn_id, '') AS hit_turn_id
    FROM (
        SELECT {key}, argMin(words, place) AS best_words, argMin(turn_id, place) AS best_turn_id
        FROM (
            SELECT *, (NOT match(words, {first_pattern}), tier, turn_id = '', turn_id, spot, lengthUTF8(words)) AS place
            FROM ({searchable} {names}) searchable
            WHERE match(words, {any_term})
        ) found
        GROUP BY {key}
        HAVING {every_term}
    ) best"""


def _words(*columns: str) -> str:
    """Like DuckDB's `concat_ws`: a space between those that are not NULL."""
    spaced = ", ".join(f"ifNull(concat(' ', {column}), '')" for column in columns)
    return f"substring(concat({spaced}), 2)"


SEARCHABLE = f"""
    SELECT
        conversation_id, turn_id, if(role = 'system', 3, 1) AS tier, position AS spot,
        {_words("text", "reasoning", "tool_requests")} AS words
    FROM messages
    UNION ALL
    SELECT
        conversation_id, turn_id, 1 AS tier, message_position AS spot,
        {_words("tool_name", "arguments", "error")} AS words
    FROM tool_calls
    UNION ALL
    SELECT conversation_id, turn_id, 1 AS tier, message_position AS spot, ifNull(error, '') AS words
    FROM llm_calls WHERE error IS NOT NULL
    UNION ALL
    SELECT conversation_id, turn_id, 2 AS tier, message_position AS spot, {_words("agent_name", "error")} AS words
    FROM agent_runs
    UNION ALL
    SELECT
        conversation_id, turn_id, 2 AS tier, message_position AS spot, {_words("query", "documents", "error")} AS words
    FROM retrievals
    UNION ALL
    SELECT
        conversation_id, turn_id, 2 AS tier, toInt64(0) AS spot, {_words("user_id", "environment", "version")} AS words
    FROM turns
    UNION ALL
    SELECT
        ifNull(conversation_id, '') AS conversation_id, ifNull(turn_id, '') AS turn_id, 2 AS tier, toInt64(0) AS spot,
        {_words("comment", "arrayStringConcat(tags, ' ')", "expected_output")} AS words
    FROM scores WHERE source = 'mark'
    UNION ALL
    SELECT conversation_id, turn_id, 3 AS tier, message_position AS spot, ifNull(system_instructions, '') AS words
    FROM llm_calls"""
NAMES = """
    UNION ALL
    SELECT conversation_id, '' AS turn_id, 2 AS tier, toInt64(0) AS spot, ifNull(name, '') AS words
    FROM conversations WHERE name IS NOT NULL"""

ATTRIBUTE_NAMES = r"""arrayJoin(
    extractAll(concat(ifNull(attributes, ''), ifNull(resource, '')), '[{,]"([^"\\\\]+)":')
)"""
