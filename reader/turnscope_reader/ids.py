"""Finds the conversation that someone means by an id, or by the end of one."""

from difflib import get_close_matches

from turnscope_reader.exports.loading import NotFoundError, Recorded, load_one, place_of
from turnscope_reader.queries.lookups import Location, locate
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

_MOST_LISTED = 10
_MOST_COMPARED = 5_000
_LONGEST_COMPARED = 200
_TITLED = "SELECT conversation_id, substring(coalesce(name, first_user_text, ''), 1, 60) FROM conversations"


def find(reader: Reader, identifier: str) -> Location:
    """A turn's or trace's id gives that turn too. Otherwise raises a `NotFoundError` that lists the nearest ids."""
    ending = identifier.strip().removeprefix("…")
    if not ending:
        raise NotFoundError("the id is empty; `turnscope list` shows the conversations")
    where = "WHERE ends_with(conversation_id, ?) ORDER BY length(conversation_id), ended_at DESC, conversation_id"
    matches = _titles(reader, f"{where} LIMIT {_MOST_LISTED + 1}", ending)
    if whole := next((each for each in (identifier, ending) if each in matches), None):
        return Location(whole)
    if len(matches) == 1:
        return Location(next(iter(matches)))
    if matches:
        raise NotFoundError(f"the ids of several conversations end in {ending}:{_listed(matches)}")
    if location := locate(reader, ending):
        return location
    nearest = _nearest(reader, ending)
    advice = f" The nearest are:{_listed(nearest)}" if nearest else " Nothing has been recorded here yet."
    raise NotFoundError(f"there is no conversation {ending}.{advice}")


def find_recorded(reader: Reader, identifier: str, turn: int | str | None) -> Recorded:
    """The whole conversation, unless `turn` or the id itself names one turn."""
    location = find(reader, identifier)
    recorded = load_one(reader, location.conversation_id)
    if (wanted := location.turn_id if turn is None else turn) is None:
        return recorded
    return recorded._replace(turns=[recorded.turns[place_of(recorded, wanted)]])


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
