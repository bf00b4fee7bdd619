"""Reads marks from the `scores` view. People make them, so all of them fit in memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.queries.sql import Sql, sql, values
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn

_MARKS = """
    SELECT conversation_id, turn_id, trace_id, span_id, label, comment, tags, expected_output FROM scores
    WHERE source = 'mark' AND conversation_id IS NOT NULL AND {chosen}
    ORDER BY scored_at, trace_id, span_id"""


class StoredMark(NamedTuple):
    place: Location
    """It has a trace's id only if the turn's own id is a span's, which another trace may use too."""
    mark: Mark
    aimed_at: tuple[str, str] = ("", "")
    """A trace and a span."""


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
        return found[-1].mark if found and found[-1].aimed_at == (turn.trace_id, turn.span_id) else Mark()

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
    chosen = (
        Sql("1 = 1") if conversation_ids is None else sql("conversation_id IN ({ids})", ids=values(conversation_ids))
    )
    columns = [column.to_pylist() for column in sql(_MARKS, chosen=chosen).run(reader).columns]
    return Marks(
        StoredMark(
            Location(conversation_id, turn_id, trace_id if turn_id == span_id else None),
            Mark(label, note, tuple(tags or ()), expected),
            (trace_id, span_id),
        )
        for conversation_id, turn_id, trace_id, span_id, label, note, tags, expected in zip(*columns, strict=True)
    )
