"""Small questions about the database as a whole."""

from collections import defaultdict
from difflib import get_close_matches
from typing import NamedTuple

from turnscope_reader.queries import clickhouse
from turnscope_reader.queries.attributes import attribute
from turnscope_reader.queries.completion import Vocabulary
from turnscope_reader.queries.filters import ATTRIBUTE, Filter
from turnscope_reader.queries.selection import IS_EDIT, IS_JUDGE
from turnscope_reader.queries.silence import Note, why_no_turns
from turnscope_reader.queries.sql import Sql, either, regex, sql, value, whole_sum
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

_LAST_FOLDER = r"([^/\\]+)$"
_EDITED_FILE = r'(?:"file_path":"|"changes":\{"|\* \w+ File: )(?:[^"\\]*/|[^"]*\\\\)?([^"/\\]+)'


class Counts(NamedTuple):
    conversations: int
    turns: int
    notes: list[Note]
    """Why there is no conversation, if something has arrived all the same."""
    problems: int


class Problem(NamedTuple):
    trace_id: str
    span_id: str | None
    problem: str


def count_all(reader: Reader) -> Counts:
    query = """
        SELECT count(*), coalesce({turns}, 0), (SELECT count(*) FROM problems) FROM {conversations}
        WHERE NOT ({is_judge})"""
    source = either("_turn_counts()", "conversations")
    counts = sql(query, conversations=source, is_judge=IS_JUDGE, turns=whole_sum("turn_count")).run(reader)
    conversations, turns, problems = (column[0].as_py() for column in counts.columns)
    return Counts(conversations, turns, [] if conversations else why_no_turns(reader), problems)


def problems(reader: Reader, limit: int = 1000) -> list[Problem]:
    found = reader.sql(f"SELECT trace_id, span_id, problem FROM problems ORDER BY trace_id, span_id LIMIT {limit:d}")
    return [Problem(**row) for row in found.to_pylist()]


def why_empty(reader: Reader, filter: Filter) -> str | None:
    """For a filter that nothing passes: says so if no turn has an attribute that it names."""
    keys = [condition.key for condition in filter.conditions if not condition.is_negated]
    for name in [key.removeprefix(ATTRIBUTE) for key in keys if key.startswith(ATTRIBUTE)]:
        if not len(sql("SELECT 1 FROM turns WHERE {found} IS NOT NULL LIMIT 1", found=attribute(name)).run(reader)):
            close = get_close_matches(name, vocabulary(reader).get(ATTRIBUTE, ()), 1)
            advice = "".join(f" Did you mean {ATTRIBUTE}{one_line(each)}?" for each in close)
            return f"No turn has the attribute {name}.{advice}"
    return None


def _found(column: str, pattern: str) -> Sql:
    """What the pattern's group matches, or NULL."""
    pieces: dict[str, Sql | str] = {"column": column, "pattern": regex(pattern)}
    return either(
        sql("nullif(regexp_extract({column}, {pattern}, 1), '')", **pieces),
        sql("nullIf(extract(ifNull({column}, ''), {pattern}), '')", **pieces),
    )


def vocabulary(reader: Reader) -> Vocabulary:
    names = sql(
        """
        SELECT kind, name FROM (
            SELECT 'agent' AS kind, agent_name AS name FROM agent_runs
            UNION ALL SELECT 'model' AS kind, model AS name FROM llm_calls
            UNION ALL SELECT 'tool' AS kind, tool_name AS name FROM tool_calls
            UNION ALL SELECT 'service' AS kind, service_name AS name FROM (SELECT service_name FROM conversations) sent
            UNION ALL SELECT 'user' AS kind, user_id AS name FROM (SELECT user_id FROM conversations) served
            UNION ALL SELECT 'env' AS kind, environment AS name FROM (SELECT environment FROM conversations) ran
            UNION ALL SELECT 'version' AS kind, version AS name FROM (SELECT version FROM conversations) released
            UNION ALL SELECT 'project' AS kind, {folder} AS name FROM (SELECT project FROM conversations) worked
            UNION ALL SELECT 'edited' AS kind, {file} AS name FROM (
                SELECT arguments_preview FROM tool_calls WHERE {is_edit}
            ) edits
            UNION ALL SELECT 'branch' AS kind, branch AS name FROM (SELECT branch FROM conversations) branched
            UNION ALL SELECT 'experiment' AS kind, name FROM (SELECT name FROM experiments) tried
            UNION ALL SELECT 'score' AS kind, name FROM (SELECT name FROM scores WHERE source = 'telemetry') scored
            UNION ALL SELECT 'tag' AS kind, {tags} AS name FROM (SELECT tags FROM scores WHERE source = 'mark') marks
            UNION ALL SELECT {attribute} AS kind, {attribute_names} AS name FROM (
                SELECT attributes, resource FROM turns
                WHERE conversation_id IN (SELECT conversation_id FROM conversations ORDER BY ended_at DESC LIMIT 100)
            ) latest
        ) names
        WHERE name IS NOT NULL
        GROUP BY kind, name
        ORDER BY count(*) DESC, name
        LIMIT 5000""",
        folder=_found("project", _LAST_FOLDER),
        file=_found("arguments_preview", _EDITED_FILE),
        is_edit=IS_EDIT,
        tags=either("unnest(tags)", "arrayJoin(tags)"),
        attribute=value(ATTRIBUTE),
        attribute_names=either("unnest(json_keys(attributes) || json_keys(resource))", clickhouse.ATTRIBUTE_NAMES),
    ).run(reader)
    found = defaultdict(list)
    for row in names.to_pylist():
        found[row["kind"]].append(row["name"])
    return dict(found)
