"""The `marked:` and `tag:` filters. A conversation's mark counts for each of its turns, unless that has its own."""

from turnscope_reader.queries.sql import Sql, either, sql

_MARKS = "scores WHERE source = 'mark' AND conversation_id IS NOT NULL"
_IS_LABELLED = Sql("label IS NOT NULL")


def marked(wanted: str, by_turn: bool) -> Sql:
    if wanted == "no":
        return sql("NOT {labelled}", labelled=_has(_IS_LABELLED, by_turn))
    if wanted not in ("good", "bad"):
        return _has(Sql("1 = 1"), by_turn)
    has_label = Sql("label = ?", (wanted,))
    if not by_turn:
        return _in_conversation(has_label)
    pieces = {"own": _on_turn(has_label), "whole": _on_conversation(has_label), "labelled": _on_turn(_IS_LABELLED)}
    return sql("{own} OR ({whole} AND NOT {labelled})", **pieces)


def tagged(pattern: Sql, by_turn: bool) -> Sql:
    duckdb = sql("len(list_filter(tags, lambda tag: regexp_matches(tag, {pattern}))) > 0", pattern=pattern)
    return _has(either(duckdb, sql("arrayExists(tag -> match(tag, {pattern}), tags)", pattern=pattern)), by_turn)


def _has(test: Sql, by_turn: bool) -> Sql:
    if not by_turn:
        return _in_conversation(test)
    return sql("({own} OR {whole})", own=_on_turn(test), whole=_on_conversation(test))


def _on_turn(test: Sql) -> Sql:
    template = f"""((conversation_id, turn_id) IN (
        SELECT coalesce(conversation_id, ''), coalesce(turn_id, '') FROM {_MARKS} AND {{test}}))"""
    return sql(template, test=test)


def _on_conversation(test: Sql) -> Sql:
    return _in_conversation(sql("turn_id IS NULL AND {test}", test=test))


def _in_conversation(test: Sql) -> Sql:
    return sql(f"(conversation_id IN (SELECT coalesce(conversation_id, '') FROM {_MARKS} AND {{test}}))", test=test)
