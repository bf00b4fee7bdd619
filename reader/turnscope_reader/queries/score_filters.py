"""Spells `score.NAME:` as SQL, and says which score a list is about."""

import re

from turnscope_reader.queries.filters import SCORE, Comparison, Condition, Filter
from turnscope_reader.queries.sql import Sql, regex, sql, wildcards

_OUTCOMES = {
    "*": "1 = 1",
    **dict.fromkeys(("pass", "passed", "true"), "passed = (1 = 1)"),
    **dict.fromkeys(("fail", "failed", "false"), "passed = (1 = 0)"),
    "error": "error IS NOT NULL",
}


def is_about_scores(condition: Condition) -> bool:
    return condition.key == SCORE or condition.key.startswith(f"{SCORE}.")


def meeting(condition: Condition) -> Sql:
    """What follows FROM: the `conversation_id` and `turn_id` of each score that meets the condition."""
    wanted = condition.value
    if isinstance(wanted, Comparison):
        test = Sql(f"value {wanted.operator} ?", (wanted.number,))
    else:
        has_label = sql("regexp_matches(coalesce(label, ''), {label})", label=regex(f"(?is)^{wildcards(str(wanted))}$"))
        test = sql("{outcome} OR {has_label}", outcome=_OUTCOMES.get(str(wanted).lower(), "1 = 0"), has_label=has_label)
    return _scores(_name(condition), test)


def chosen_name(filter: Filter) -> re.Pattern[str] | None:
    """The name of the first score that the filter asks for."""
    names = (_name(each) for each in filter.conditions if is_about_scores(each) and not each.is_negated)
    return next((name for name in names if name), None)


def sort_values(filter: Filter, key: str) -> Sql:
    """Each row's `score`: the mean of the one that the filter names, else the share of its checks that passed."""
    name = chosen_name(filter)
    verdict = "CASE WHEN passed = (1 = 1) THEN 1 WHEN passed = (1 = 0) THEN 0 END"
    template = "SELECT {key}, avg({figure}) AS score FROM {scores} GROUP BY {key}"
    return sql(
        template, key=key, figure=f"coalesce(value, {verdict})" if name else verdict, scores=_scores(name, "1 = 1")
    )


def _name(condition: Condition) -> re.Pattern[str] | None:
    """An underscore also stands for a space, or any other character that a filter's name cannot hold."""
    name = condition.key.removeprefix(SCORE).removeprefix(".")
    return re.compile("(?is)^" + "[^a-z0-9]+".join(map(re.escape, name.split("_"))) + "$") if name else None


def _scores(name: re.Pattern[str] | None, test: Sql | str) -> Sql:
    """ClickHouse cannot join on what may be NULL, nor give a column's name to an expression that uses it."""
    template = """(
        SELECT its_conversation AS conversation_id, its_turn AS turn_id, value, passed FROM (
            SELECT coalesce(conversation_id, '') AS its_conversation, coalesce(turn_id, '') AS its_turn, value, passed
            FROM scores WHERE source = 'telemetry' AND {is_named} AND ({test})
        ) found
    ) scored"""
    is_named = sql("regexp_matches(name, {name})", name=regex(name.pattern)) if name else "1 = 1"
    return sql(template, is_named=is_named, test=test)
