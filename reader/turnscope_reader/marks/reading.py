"""Reads marks from the `scores` view. People make them, so all of them fit in memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.queries.inventory import may_have_marks
from turnscope_reader.queries.sql import sql, values
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn

_MARKS = """
    SELECT conversation_id, turn_id, trace_id, carrier_trace_id, span_id, label, comment, tags, expected_output
    FROM scores WHERE source = 'mark' AND conversation_id IS NOT NULL AND {among}
    ORDER BY scored_at, trace_id, span_id"""


class TurnIds(NamedTuple):
    conversation_id: str
    turn_id: str
    trace_id: str
    span_id: str


class StoredMark(NamedTuple):
    place: Location
    """It has a trace's id only if the turn's own id is a span's, which another trace may use too."""
    mark: Mark
    aimed_at: tuple[str, str] = ("", "")
    """The trace and span of its record."""
    made_at: TurnIds | None = None
    """For a conversation's mark, the turn that was the last when it was first made."""


class Marks:
    """When two conversations become one, it may have two marks. The later one counts."""

    def __init__(self, stored: Iterable[StoredMark] = ()) -> None:
        self.stored = list(stored)
        self._by_conversation: dict[str, list[StoredMark]] = defaultdict(list)
        for each in self.stored:
            self._by_conversation[each.place.conversation_id].append(each)

    def __bool__(self) -> bool:
        return bool(self.stored)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Marks) and self.stored == other.stored

    def all_at(self, location: Location) -> list[StoredMark]:
        near = self._by_conversation.get(location.conversation_id, ())
        return [each for each in near if each.place in (location, location._replace(trace_id=None))]

    def at(self, location: Location) -> Mark:
        """The mark of that turn, or with no turn, of the conversation."""
        return found[-1].mark if (found := self.all_at(location)) else Mark()

    def label_of(self, location: Location) -> str | None:
        """A turn with no label has its conversation's. A conversation with none has the worst of its turns'."""
        if label := self.at(location).label or self.at(Location(location.conversation_id)).label:
            return label
        within = () if location.turn_id else self._by_conversation.get(location.conversation_id, ())
        return min(filter(None, (each.mark.label for each in within)), default=None)

    def given_at(self, turn: Turn) -> Mark:
        """The conversation's mark, if it was made when this turn was the last."""
        found = self.all_at(Location(turn.conversation_id))
        return found[-1].mark if found and found[-1].made_at == (*location_of(turn), turn.span_id) else Mark()

    def expected_of(self, turn: Turn) -> str | None:
        return self.at(location_of(turn)).expected or self.given_at(turn).expected

    def changed(self, location: Location, change: Change) -> "Marks":
        """As they will be once the change is stored."""
        replaced, mark = self.all_at(location), change(self.at(location))
        others = [each for each in self.stored if each not in replaced]
        return Marks([*others, StoredMark(location, mark)] if mark else others)


def location_of(turn: Turn) -> Location:
    return Location(turn.conversation_id, turn.turn_id, turn.trace_id)


def load_marks(reader: Reader, conversation_ids: Collection[str] | None = None) -> Marks:
    if conversation_ids is None and not may_have_marks(reader):
        return Marks()
    among = "1 = 1" if conversation_ids is None else sql("conversation_id IN ({ids})", ids=values(conversation_ids))
    rows = sql(_MARKS, among=among).run(reader).to_pylist()
    turns = turns_of(reader, {row["conversation_id"] for row in rows if row["turn_id"] is None})
    return Marks(_stored(row, turns[row["conversation_id"]]) for row in rows)


def turns_of(reader: Reader, conversation_ids: Collection[str]) -> dict[str, list[TurnIds]]:
    """Each conversation's turns, in order."""
    found = defaultdict(list)
    query = f"SELECT {', '.join(TurnIds._fields)} FROM turns WHERE conversation_id IN ({{ids}}) ORDER BY turn_index"
    for row in sql(query, ids=values(conversation_ids)).run(reader).to_pylist() if conversation_ids else ():
        found[row["conversation_id"]].append(TurnIds(**row))
    return found


def _stored(row: dict[str, Any], turns: Sequence[TurnIds]) -> StoredMark:
    trace_id, span_id = row["trace_id"], row["span_id"]
    place = Location(row["conversation_id"], row["turn_id"], trace_id if row["turn_id"] == span_id else None)
    mark = Mark(row["label"], row["comment"], tuple(row["tags"] or ()), row["expected_output"])
    # Regrouping can give a turn another span, or another trace.
    nearest = max(reversed(turns), key=lambda turn: (turn.trace_id == trace_id, turn.span_id == span_id), default=None)
    return StoredMark(place, mark, (row["carrier_trace_id"], span_id), nearest)
