"""Which turns a conversation has, with those that it inherited as a fork, and which of them a window holds.

Only ids are read here, so this is cheap however long the conversation is.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from turnscope_reader.batches import in_batches
from turnscope_reader.ids import Location
from turnscope_reader.queries.sql import among_ids, sql
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Conversation, Turn

if TYPE_CHECKING:
    import pyarrow as pa

_CONVERSATIONS_AT_ONCE = 1_000
_PREVIEWS = {"first_user_text": "first_user_preview", "last_assistant_text": "last_assistant_preview"}
_KEY_COLUMNS = "conversation_id, turn_id, if(turn_id = span_id, trace_id, '') AS key_trace_id"
# A longer run of digits is the end of an id.
_TURN_NUMBER = re.compile(r"-?[0-9]{1,6}")


class TurnKey(NamedTuple):
    """Names one turn. Its `turn_id` alone may not: without a call id it is a span id, unique only within a trace."""

    conversation_id: str
    turn_id: str
    trace_id: str
    """Empty for a turn with a call id, which may run across traces."""


class Window(NamedTuple):
    turn: Turn | int | str = -1
    """A turn's number (-1 is the last), its id or the end of that, its trace's id, or the turn itself."""
    before: int | None = 0
    after: int | None = 0
    """How many turns to take on each side. None takes them all."""
    trace_id: str | None = None
    """Chooses among turns that have the same id."""

    @classmethod
    def at(cls, location: Location, turn: int | str | None = None) -> Window | None:
        """The turn given, else the location's, else the whole conversation."""
        if turn is not None:
            return cls(turn)
        return cls(location.turn_id, trace_id=location.trace_id) if location.turn_id else None


class Lineage(NamedTuple):
    conversation: Conversation
    parent: Conversation | None
    turns: list[TurnKey]
    """In order. A fork's inherited turns come first."""

    def numbered(self, places: range) -> dict[TurnKey, int]:
        """The turns at these places, each with its `turn_index`."""
        counts = Counter(key.conversation_id for key in self.turns[: places.start])
        numbers = {}
        for key in self.turns[places.start : places.stop]:
            numbers[key] = counts[key.conversation_id] = counts[key.conversation_id] + 1
        return numbers

    def places(self, window: Window | None = None) -> range:
        """The window's part of `turns`."""
        count = len(self.turns)
        if window is None:
            return range(count)
        place = self._place(window.turn, window.trace_id)
        start = 0 if window.before is None else max(0, place - window.before)
        return range(start, count if window.after is None else min(count, place + 1 + window.after))

    def _place(self, turn: Turn | int | str, trace_id: str | None) -> int:
        conversation_id, keys = self.conversation.conversation_id, self.turns
        first_own = next((place for place, key in enumerate(keys) if key.conversation_id == conversation_id), 0)
        if isinstance(turn, Turn) and keys:
            # If the turn has since been regrouped or deleted, the one that took its place will do.
            return (
                keys.index(key) if (key := turn_key(turn)) in keys else min(first_own + turn.turn_index, len(keys)) - 1
            )
        own, wanted = range(first_own, len(keys)), str(turn).strip().removeprefix("…")
        if _TURN_NUMBER.fullmatch(wanted):
            number = int(wanted)
            found = [own[number - (number > 0)]] if 0 < abs(number) <= len(own) else []
        else:
            found = [place for place, key in enumerate(keys) if wanted and wanted in (key.turn_id, key.trace_id)]
            found = found or [place for place, key in enumerate(keys) if wanted and key.turn_id.endswith(wanted)]
            found = [place for place in found if keys[place].trace_id == trace_id] or found
        if len(found) != 1:
            fault = f"{len(found)} turns whose ids end in {wanted}" if found else f"no turn {wanted}"
            raise NotFoundError(f"{conversation_id} has {fault}; its turns are numbered 1 to {len(own)}")
        return found[0]


def turn_key(turn: Turn) -> TurnKey:
    return TurnKey(turn.conversation_id, turn.turn_id, turn.trace_id if turn.turn_id == turn.span_id else "")


def key_among(keys: Collection[TurnKey], row: Mapping[str, Any]) -> TurnKey | None:
    """Which of these turns holds a row of any view, if one does."""
    candidates = (TurnKey(row["conversation_id"], row["turn_id"], trace_id) for trace_id in (row["trace_id"], ""))
    return next((key for key in candidates if key in keys), None)


def rows_where(
    reader: Reader, view: str, column: str, ids: Collection[str], columns: str = "*", order: str = "1"
) -> pa.Table:
    query = f"SELECT {columns} FROM {view} WHERE {{among}} ORDER BY {order}"
    return sql(query, among=among_ids(column, ids)).run(reader)


def load_lineages(reader: Reader, conversation_ids: Iterable[str], *, are_whole: bool = True) -> Iterator[Lineage]:
    """Reads many at a time: a query costs much the same for one conversation as for a thousand."""
    for batch in in_batches(conversation_ids, _CONVERSATIONS_AT_ONCE):
        family = _with_ancestors(reader, batch, are_whole)
        if missing := [each for each in batch if each not in family]:
            raise NotFoundError(f"there is no conversation {missing[0]}")
        own: dict[str, list[TurnKey]] = defaultdict(list)
        ids = rows_where(reader, "turns", "conversation_id", family, _KEY_COLUMNS, "turn_index")
        for key in map(TurnKey._make, zip(*(column.to_pylist() for column in ids.columns), strict=True)):
            own[key.conversation_id].append(key)
        for conversation in map(family.__getitem__, batch):
            turns = _with_inherited(reader, family, own, conversation)
            yield Lineage(conversation, family.get(conversation.forked_from or ""), turns)


def load_conversations(
    reader: Reader, conversation_ids: Collection[str], *, are_whole: bool = True
) -> list[Conversation]:
    sources = {name: name for name in Conversation.model_fields} | ({} if are_whole else _PREVIEWS)
    columns, order = ", ".join(sources.values()), "started_at, conversation_id"
    found = rows_where(reader, "conversations", "conversation_id", conversation_ids, columns, order)
    return list(map(Conversation.from_row, found.rename_columns(list(sources)).to_pylist()))


def load_forks(reader: Reader, conversation_ids: Collection[str]) -> list[Conversation]:
    """This has to sum up every conversation, which is ten times as fast when it asks for the id alone."""
    found = rows_where(reader, "conversations", "forked_from", conversation_ids, "conversation_id")[0].to_pylist()
    return load_conversations(reader, found, are_whole=False) if found else []


def fork_point(reader: Reader, fork: Conversation, turns: Iterable[TurnKey]) -> TurnKey | None:
    """The turn that a fork continues. Of several with that id, it is the last to have started before the fork."""
    named = [key for key in turns if (key.conversation_id, key.turn_id) == (fork.forked_from, fork.forked_at_turn_id)]
    if named[1:]:
        query = "SELECT trace_id, started_at FROM turns WHERE conversation_id = ? AND turn_id = ?"
        rows = reader.sql(query, named[0][:2]).to_pylist()
        earlier = {row["trace_id"] for row in rows if row["started_at"] <= fork.started_at}
        named = [key for key in named if key.trace_id in earlier]
    return named[-1] if named else None


def _with_ancestors(reader: Reader, conversation_ids: Collection[str], are_whole: bool) -> dict[str, Conversation]:
    family: dict[str, Conversation] = {}
    while conversation_ids:
        found = load_conversations(reader, conversation_ids, are_whole=are_whole)
        family |= {each.conversation_id: each for each in found}
        conversation_ids = {each.forked_from for each in found if each.forked_from} - family.keys()
    return family


def _with_inherited(
    reader: Reader, family: dict[str, Conversation], own: dict[str, list[TurnKey]], fork: Conversation
) -> list[TurnKey]:
    shares = {fork.conversation_id: own[fork.conversation_id]}
    while (parent := fork.forked_from) in family and parent and parent not in shares:
        if not (point := fork_point(reader, fork, own[parent])):
            break
        shares[parent] = own[parent][: own[parent].index(point) + 1]
        fork = family[parent]
    return [key for share in reversed(shares.values()) for key in share]
