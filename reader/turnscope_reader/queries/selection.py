"""Spells a filter as SQL over the public views."""

import re
from datetime import datetime
from typing import NamedTuple

from turnscope_reader.queries import clickhouse
from turnscope_reader.queries.attributes import attribute, or_in_a_list
from turnscope_reader.queries.filters import ATTRIBUTE, Comparison, Condition, Filter
from turnscope_reader.queries.marked import marked, tagged
from turnscope_reader.queries.score_filters import is_about_scores, meeting
from turnscope_reader.queries.sql import Sql, among_ids, either, joined, regex, sql, value, wildcards
from turnscope_reader.queries.trimming import trimmed_calls

TOKENS = "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)"

LABELS = {"user": "user_id", "env": "environment", "version": "version", "project": "project"}
"""Each filter's column in `turns`."""
_COLUMNS = {**LABELS, "case": "case_name", "branch": "branch", "service": "service_name"}

IS_JUDGE = "coalesce(purpose, '') = 'evaluation'"
EDIT_TOOLS = ("edit", "multiedit", "write", "replace", "write_file", "apply_patch")
IS_EDIT = f"lower(coalesce(tool_name, '')) IN {EDIT_TOOLS} AND status = 'ok'"

REPEATED_CALLS = """
    SELECT conversation_id, turn_id, tool_name, concat(arguments, '') AS given, count(*) AS calls
    FROM tool_calls
    WHERE arguments IS NOT NULL
    GROUP BY conversation_id, turn_id, tool_name, given
    HAVING count(*) > 1"""


class Level(NamedTuple):
    """What is being listed. A condition holds for a conversation if it holds anywhere in it."""

    view: str
    key: str
    time: str


CONVERSATIONS = Level("conversations", "conversation_id", "active_ms")
TURNS = Level("turns", "conversation_id, turn_id", "duration_ms")

# A snippet comes from the lowest tier that has a hit.
_MATCHING = "FROM _matching_texts({any_term}, {keys}) {marks}"
_MATCHING_MARKS = """
    UNION ALL
    SELECT
        conversation_id, turn_id, 2, 0, concat_ws(' ', comment, array_to_string(tags, ' '), expected_output) AS words
    FROM scores WHERE source = 'mark' AND regexp_matches(words, {any_term})"""
# Providers answer with a dated name, such as gpt-5-2025-08-07.
_RELEASE = r"([-@]\d{4}[-\d]*)?"
_FOLDERS = r"(.*[/\\])?"


def selected(level: Level, filter: Filter) -> Sql:
    """What follows FROM: the rows that pass, each with a `snippet` and the `hit_turn_id` where it was found."""
    where = joined(" AND ", [_is_listed(filter), *(_condition(level, condition) for condition in filter.conditions)])
    if filter.conversation_ids is not None:
        where = joined(" AND ", [where, among_ids("conversation_id", filter.conversation_ids)])
    if not filter.terms:
        template = "{view} CROSS JOIN (SELECT {nothing} AS snippet, {nothing} AS hit_turn_id) hits WHERE {where}"
        pieces: dict[str, Sql | str] = {"view": level.view, "nothing": "CAST(NULL AS VARCHAR)", "where": where}
        return either(sql(template, **pieces), sql(clickhouse.NO_HITS, **pieces))
    # DuckDB takes the list for a short one, and so sums up only the conversations that have a hit.
    template = """(
        WITH hits AS MATERIALIZED ({hits})
        FROM (
            FROM {view} WHERE conversation_id IN (SELECT unnest(list(DISTINCT conversation_id)) FROM hits) AND {where}
        ) JOIN hits USING ({key})
    ) chosen"""
    hits = _hits(level, filter.terms, filter.searched_from)
    pieces = {"view": level.view, "hits": hits, "key": level.key, "where": where}
    return either(sql(template, **pieces), sql(clickhouse.WITH_HITS, **pieces))


def holds(pattern: re.Pattern[str], *columns: str) -> Sql:
    """Whether any of the columns has a hit of a `Filter.pattern`."""
    tests = (f"regexp_matches(coalesce(concat({column}, ''), ''), {{pattern}})" for column in columns)
    return sql(f"({' OR '.join(tests)})", pattern=regex(f"(?i){pattern.pattern}"))


def of_kind(kind: str, is_negated: bool = False) -> Sql:
    """A condition on `findings`. `*` stands for every kind."""
    test = Sql("1 = 1") if kind == "*" else Sql("kind = ?", (kind,))
    return sql("NOT ({test})", test=test) if is_negated else test


def _hits(level: Level, terms: tuple[str, ...], first_keys: tuple[int, int] | None) -> Sql:
    any_term = regex("(?i)" + "|".join(map(re.escape, terms)))
    patterns = [regex(f"(?i){re.escape(term)}") for term in terms]
    template = """
        SELECT
            {key},
            arg_min(substring(words, greatest(1, strpos(lower(words), lower({first})) - 40), 240), place) AS snippet,
            arg_min(turn_id, place) AS hit_turn_id
        FROM (
            SELECT *, (NOT regexp_matches(words, {first_pattern}), tier, turn_id, position, length(words)) AS place
            FROM ({searchable} {names}) searchable
        ) found
        GROUP BY {key}
        HAVING {every_term}"""
    marks = "" if first_keys else sql(_MATCHING_MARKS, any_term=any_term)
    matching = sql(_MATCHING, any_term=any_term, keys="{:d}, {:d}".format(*first_keys or (0, 0)), marks=marks)
    each_found = [sql("max(regexp_matches(words, {term}))", term=term) for term in patterns]
    pieces: dict[str, Sql | str] = {
        "key": level.key,
        "first": value(terms[0]),
        "from_near_first": regex(f"(?is).{{0,40}}{re.escape(terms[0])}.*"),
        "first_pattern": patterns[0] if patterns[1:] else "''",
        "searchable": either(matching, clickhouse.SEARCHABLE),
        "names": either("", clickhouse.NAMES) if level is CONVERSATIONS else "",
        "any_term": any_term,
        "every_term": joined(" AND ", each_found) if patterns[1:] else "1 = 1",
    }
    return either(sql(template, **pieces), sql(clickhouse.HITS, **pieces))


def _is_listed(filter: Filter) -> str:
    """Judges are left out unless they are asked for."""
    return "1 = 1" if filter.keeps_judges or Condition("is", "judge") in filter.conditions else f"NOT ({IS_JUDGE})"


def _condition(level: Level, condition: Condition) -> Sql:
    key, wanted = condition.key, condition.value
    if is_about_scores(condition):
        test = _anywhere(level, meeting(condition), Sql("1 = 1"))
    elif isinstance(wanted, Comparison):
        test = _compared(level, key, wanted)
    elif isinstance(wanted, datetime):
        bound = "ended_at >=" if key == "since" else "started_at <"
        test = either(Sql(f"{bound} CAST(? AS TIMESTAMPTZ)", (wanted.isoformat(),)), Sql(f"{bound} ?", (wanted,)))
    elif key == "marked":
        test = marked(wanted, level is TURNS)
    elif key == "finding":
        test = _anywhere(level, "findings", of_kind(wanted))
    elif key == "status":
        test = _status(level, wanted)
    elif (key, wanted) == ("is", "trimmed"):
        test = _anywhere(level, trimmed_calls(), Sql("1 = 1"))
    elif (key, wanted) == ("is", "judge"):
        test = Sql(IS_JUDGE)
    elif key == "is":
        test = _anywhere(CONVERSATIONS, "conversations", Sql("forked_from IS NOT NULL"))
    else:
        test = _named(level, key, wanted)
    return sql("NOT coalesce({test}, 1 = 0)" if condition.is_negated else "({test})", test=test)


def _compared(level: Level, key: str, wanted: Comparison) -> Sql:
    columns = {"tokens": TOKENS, "cost": "cost_usd", "time": level.time, "errors": "error_count", "turns": "turn_count"}
    test = Sql(f"{columns[key]} {wanted.operator} ?", (wanted.number,))
    return _anywhere(CONVERSATIONS, "conversations", test) if key == "turns" and level is TURNS else test


def _status(level: Level, status: str) -> Sql:
    if level is TURNS:
        return Sql("status = ?", (status,))
    if status == "ok":
        return sql("NOT {trouble}", trouble=_anywhere(level, "turns", Sql("status <> 'ok'")))
    return _anywhere(level, "turns", Sql("status = ?", (status,)))


def _named(level: Level, key: str, name: str) -> Sql:
    """A name matches whole, in any case, and `*` stands for anything."""
    pattern = (_FOLDERS if key == "project" else "") + wildcards(name) + (_RELEASE if key == "model" else "")
    whole_name = regex(f"(?is)^{or_in_a_list(pattern, name) if key.startswith(ATTRIBUTE) else pattern}$")

    def among(source: str, column: Sql | str, also: str = "") -> Sql:
        test = sql("regexp_matches({column}, {name}) {also}", column=column, name=whole_name, also=also)
        return _anywhere(level, source, test)

    def of_turn(column: Sql | str) -> Sql:
        test = sql("regexp_matches({column}, {name})", column=column, name=whole_name)
        return test if level is TURNS else _anywhere(level, "turns", test)

    match key:
        case "agent":
            return joined(" OR ", [among("agent_runs", "agent_name"), among("turns", "agent_name")])
        case "model":
            return joined(" OR ", [among("llm_calls", "model"), among("turns", "model")])
        case "tool":
            return among("tool_calls", "tool_name")
        case "failed":
            return among("tool_calls", "tool_name", "AND status = 'error'")
        case "repeated":
            return among(f"({REPEATED_CALLS}) repeated", "tool_name")
        case "experiment":
            template = (
                "SELECT experiment_id FROM experiments WHERE regexp_matches(name, {name}) OR experiment_id = {id}"
            )
            named = sql(template, name=whole_name, id=value(name))
            return _anywhere(level, "turns", sql("coalesce(experiment_id, '') IN ({named})", named=named))
        case "edited":
            return _anywhere(level, "tool_calls", _edited(name))
        case "tag":
            return tagged(whole_name, level is TURNS)
    return of_turn(_COLUMNS.get(key) or attribute(key.removeprefix(ATTRIBUTE)))


def _edited(name: str) -> Sql:
    """The file is an argument, a key of Codex's record of changes, or a heading in its patch."""
    path = r'([^"]*[/\\])?' + r'[^"\\]*'.join(map(wildcards, name.split("*")))
    named = regex(rf'(?i)"file_path":"{path}"|"{path}":\{{|\*\*\* \w+ File: {path}\\n')
    return sql("{is_edit} AND regexp_matches(concat(arguments, ''), {named})", is_edit=IS_EDIT, named=named)


def _anywhere(level: Level, source: Sql | str, test: Sql) -> Sql:
    return sql("({key}) IN (SELECT {key} FROM {source} WHERE {test})", key=level.key, source=source, test=test)
