"""Finds the conversation or turn that someone means by an id, or by the end of one.

A whole id wins: a conversation's, else a turn's, else a trace's. Failing that, it is the one conversation whose id ends
that way, or else the one turn or trace.
"""

from difflib import get_close_matches
from typing import NamedTuple

from turnscope_reader.queries.sql import either, sql, value, values
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn
from turnscope_schemas.text import one_line

LONG_ENDING = 8
"""This many characters do not match the end of an id by accident."""

_MOST_LISTED = 10
_MOST_COMPARED = 5_000
_LONGEST_COMPARED = 200
_TITLED = "SELECT conversation_id, substring(coalesce(name, first_user_preview, ''), 1, 60) FROM conversations"
_MATCHES = """
    SELECT conversation_id, turn_id, trace_id, id, id IN ({whole}) AS is_whole FROM (
        SELECT conversation_id, nullif('', '') AS turn_id, nullif('', '') AS trace_id, conversation_id AS id,
            started_at, 1 AS kind
        FROM conversations
        UNION ALL SELECT conversation_id, turn_id, trace_id, turn_id AS id, started_at, 2 AS kind FROM {turns}
        UNION ALL SELECT conversation_id, turn_id, trace_id, trace_id AS id, started_at, 3 AS kind FROM {turns}
    ) ids
    WHERE id IN ({whole}) OR (ends_with(id, {ending}) AND kind <= {last_kind})
    ORDER BY is_whole DESC, kind, id = {given} DESC, started_at
    LIMIT 100"""


class Location(NamedTuple):
    conversation_id: str
    turn_id: str | None = None
    trace_id: str | None = None
    """Tells apart turns that have the same id."""

    def names(self, turn: Turn) -> bool:
        return turn.turn_id == self.turn_id and self.trace_id in (None, turn.trace_id)


def find(reader: Reader, identifier: str, shortest_ending: int = 1) -> Location:
    """Raises a `NotFoundError` that lists the nearest ids."""
    if not (ending := _bare(identifier)):
        raise NotFoundError("the id is empty; `turnscope list` shows the conversations")
    matches = _matches(reader, identifier, shortest_ending)
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = sorted({match.conversation_id for match in matches})
        titles = _titles(reader, f"WHERE conversation_id IN ({values(ids).text}) ORDER BY ended_at DESC", *ids)
        owners = "turns" if matches[0].turn_id else "conversations"
        raise NotFoundError(f"the ids of several {owners} end in {ending}:{_listed(titles)}")
    rule = f" Give a whole id, or its last {shortest_ending} characters." if len(ending) < shortest_ending else ""
    nearest = _nearest(reader, ending)
    advice = f" The nearest are:{_listed(nearest)}" if nearest else " Nothing has been recorded here yet."
    raise NotFoundError(f"there is no conversation {ending}.{rule}{advice}")


def locate(reader: Reader, text: str) -> Location | None:
    """For text that may well be no id at all, such as a search."""
    matches = _matches(reader, text, LONG_ENDING) if _bare(text) else []
    return matches[0] if len(matches) == 1 else None


def _bare(identifier: str) -> str:
    return identifier.strip().strip("\"'").removeprefix("…")


def _matches(reader: Reader, identifier: str, shortest_ending: int) -> list[Location]:
    ending = _bare(identifier)
    last_kind = 3 if len(ending) >= LONG_ENDING else 1 if len(ending) >= shortest_ending else 0
    whole = values([identifier, ending, ending.lower().removeprefix("0x")])
    turns = either("_turn_ids()", "turns")
    query = sql(
        _MATCHES, turns=turns, whole=whole, ending=value(ending), given=value(identifier), last_kind=str(last_kind)
    )
    rows = query.run(reader).to_pylist()
    best = rows[:1] if rows and rows[0]["is_whole"] else [row for row in rows if not row["turn_id"]] or rows
    # A trace with several turns stands for its first.
    return list({row["id"]: Location(*map(row.get, Location._fields)) for row in reversed(best)}.values())


def _nearest(reader: Reader, text: str) -> dict[str, str]:
    text = text.lower()[:_LONGEST_COMPARED]
    order = f"ORDER BY ended_at DESC LIMIT {_MOST_COMPARED}"
    if holding := _titles(reader, f"WHERE contains(lower(conversation_id), ?) {order}", text):
        return holding
    titles = _titles(reader, order)
    by_ending = {each.lower()[-len(text) - 1 :]: each for each in reversed(titles)}
    close = [by_ending[ending] for ending in get_close_matches(text, by_ending, 5, cutoff=0.6)]
    return {each: titles[each] for each in close or list(titles)[:5]}


def _titles(reader: Reader, clauses: str, *params: str) -> dict[str, str]:
    ids, titles = reader.sql(f"{_TITLED} {clauses}", params).columns
    return dict(zip(ids.to_pylist(), titles.to_pylist(), strict=True))


def _listed(titles: dict[str, str]) -> str:
    lines = [f"\n  {one_line(each)}  {one_line(title)}".rstrip() for each, title in titles.items()]
    return "".join(lines[:_MOST_LISTED]) + ("\n  and more" if lines[_MOST_LISTED:] else "")
