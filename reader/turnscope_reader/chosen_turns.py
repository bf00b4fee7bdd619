"""Chooses the turns to replay or to export as cases, by ids and filters."""

from collections.abc import Collection

from turnscope_reader.ids import Location, locate
from turnscope_reader.queries.filters import TOKEN, Filter, parse_filter
from turnscope_reader.queries.selection import TURNS, selected
from turnscope_reader.queries.sql import Sql, joined, sql
from turnscope_reader.transcript.lineage import TurnKey
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader

# Without this, `status:error` would choose the last replay's failures too, and each replay would be larger.
_NOT_REPLAYS = "trace_id NOT IN (SELECT trace_id FROM experiment_cases WHERE replayed_turn_id IS NOT NULL)"


def choose_turns(reader: Reader, text: str) -> list[TurnKey]:
    """The turns that pass the filters, among those that any ids name; the earliest first."""
    words = [word[0] for word in TOKEN.finditer(text) if word[0]]
    places = {word: place for word in words if (place := locate(reader, word))}
    keys = turns_at(reader, places.values(), parse_filter(" ".join(word for word in words if word not in places)))
    if not keys:
        raise NotFoundError(f"no turn passes {text}" if words else "nothing has been recorded here")
    return keys


def turns_at(reader: Reader, places: Collection[Location], filter: Filter) -> list[TurnKey]:
    """With no places, anywhere."""
    conditions: list[Sql | str] = []
    if places:
        filter = Filter(filter.terms, filter.conditions, keeps_judges=True)
        conditions.append(sql("({named})", named=joined(" OR ", map(_is_at, places))))
    if not all(place.turn_id for place in places) or not places:
        conditions.append("purpose IS NULL")
    if not (places or any(condition.key == "experiment" for condition in filter.conditions)):
        conditions.append(_NOT_REPLAYS)
    query = """
        SELECT conversation_id, turn_id, if(turn_id = span_id, trace_id, '') AS own_trace_id, started_at
        FROM (SELECT * FROM {rows}) chosen_turns WHERE {conditions} ORDER BY started_at, conversation_id"""
    found = sql(query, rows=selected(TURNS, filter), conditions=joined(" AND ", conditions)).run(reader)
    return list(map(TurnKey, *(column.to_pylist() for column in found.columns[:3])))


def _is_at(place: Location) -> Sql:
    named = {column: value for column, value in place._asdict().items() if value}
    return Sql(f"({' AND '.join(f'{column} = ?' for column in named)})", tuple(named.values()))
