"""Loads conversations many at a time: a query costs much the same for one as for a thousand."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.rows import Tables, TurnRows, by_turn
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Conversation, Turn

if TYPE_CHECKING:
    import pyarrow as pa

Item = TypeVar("Item")

_CONVERSATIONS_AT_ONCE = 1_000
_TURNS_AT_ONCE = 2_000
# A longer run of digits is the end of an id.
_TURN_NUMBER = re.compile(r"-?[0-9]{1,6}")


class Lineage(NamedTuple):
    conversation: Conversation
    turns: list[Turn]
    """A fork's inherited turns come first."""


class Recorded(NamedTuple):
    conversation: Conversation
    turns: list[TurnRows]
    """A fork's inherited turns come first."""


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def in_portions(items: Iterable[Item], weigh: Callable[[Item], int], enough: int) -> Iterator[list[Item]]:
    portion, weight = [], 0
    for item in items:
        portion.append(item)
        if (weight := weight + weigh(item)) >= enough:
            yield portion
            portion, weight = [], 0
    if portion:
        yield portion


def rows_where(
    reader: Reader, view: str, column: str, ids: Collection[str], columns: str = "*", order: str = "1"
) -> pa.Table:
    query = f"SELECT {columns} FROM {view} WHERE {column} IN ({{ids}}) ORDER BY {order}"
    return sql(query, ids=values(ids)).run(reader)


def load_lineages(reader: Reader, conversation_ids: Iterable[str]) -> Iterator[Lineage]:
    for batch in in_batches(conversation_ids, _CONVERSATIONS_AT_ONCE):
        family = _with_ancestors(reader, batch)
        turns: dict[str, list[Turn]] = defaultdict(list)
        for row in rows_where(reader, "turns", "conversation_id", family, order="turn_index").to_pylist():
            turns[row["conversation_id"]].append(Turn.from_row(row))
        for conversation_id in batch:
            if conversation_id not in family:
                raise NotFoundError(f"there is no conversation {conversation_id}")
            yield Lineage(family[conversation_id], _with_inherited(family, turns, conversation_id))


def load_recorded(reader: Reader, conversation_ids: Iterable[str]) -> Iterator[list[Recorded]]:
    """In batches of about two thousand turns, or of one conversation if that has more."""
    for lineages in in_portions(load_lineages(reader, conversation_ids), lambda each: len(each.turns), _TURNS_AT_ONCE):
        yield list(_filled(reader, lineages))


def load_one(reader: Reader, conversation_id: str) -> Recorded:
    [[recorded]] = load_recorded(reader, [conversation_id])
    return recorded


def place_of(recorded: Recorded, turn: int | str) -> int:
    """Where a turn is in `recorded.turns`, given its number, its id or the end of that. -1 is the last turn."""
    conversation, wanted = recorded.conversation, str(turn).strip().removeprefix("…")
    turns = [rows.turn for rows in recorded.turns]
    own = [place for place, each in enumerate(turns) if each.conversation_id == conversation.conversation_id]
    if _TURN_NUMBER.fullmatch(wanted):
        number = int(wanted)
        found = [own[number - (number > 0)]] if 0 < abs(number) <= len(own) else []
    else:
        found = [place for place, each in enumerate(turns) if wanted and each.turn_id.endswith(wanted)]
        found = [place for place in found if turns[place].turn_id == wanted] or found
    if len(found) != 1:
        fault = f"{len(found)} turns whose ids end in {wanted}" if found else f"no turn {wanted}"
        raise NotFoundError(f"{conversation.conversation_id} has {fault}; its turns are numbered 1 to {len(own)}")
    return found[0]


def _filled(reader: Reader, lineages: Collection[Lineage]) -> Iterator[Recorded]:
    ids = {turn.conversation_id for lineage in lineages for turn in lineage.turns}
    orders = {"turns": "turn_index", "messages": "turn_id, position"}
    tables = [
        rows_where(reader, view, "conversation_id", ids, order=f"conversation_id, {orders.get(view, 'step_index')}")
        for view in Tables._fields
    ]
    shares = list(map(_by_conversation, tables))
    for conversation, turns in lineages:
        found = {
            _identity(rows.turn): rows
            for owner in {turn.conversation_id for turn in turns}
            for rows in by_turn(Tables(*[share[owner] for share in shares]))
        }
        # A turn can be regrouped, or deleted, between two queries.
        yield Recorded(conversation, [found[key] for key in map(_identity, turns) if key in found])


def _identity(turn: Turn) -> tuple[str, str, str]:
    return turn.conversation_id, turn.turn_id, turn.trace_id


def _by_conversation(table: pa.Table) -> dict[str, pa.Table]:
    shares: dict[str, pa.Table] = defaultdict(lambda: table.slice(0, 0))
    start = 0
    for conversation_id, run in groupby(table["conversation_id"].to_pylist()):
        shares[conversation_id] = table.slice(start, length := len(list(run)))
        start += length
    return shares


def _with_ancestors(reader: Reader, conversation_ids: Collection[str]) -> dict[str, Conversation]:
    family: dict[str, Conversation] = {}
    while conversation_ids:
        rows = rows_where(reader, "conversations", "conversation_id", conversation_ids).to_pylist()
        family |= {row["conversation_id"]: Conversation.from_row(row) for row in rows}
        conversation_ids = {row["forked_from"] for row in rows if row["forked_from"]} - family.keys()
    return family


def _with_inherited(family: dict[str, Conversation], turns: dict[str, list[Turn]], conversation_id: str) -> list[Turn]:
    shares = {conversation_id: turns[conversation_id]}
    fork = family[conversation_id]
    while (parent := fork.forked_from) and parent in family and parent not in shares:
        ids = [turn.turn_id for turn in turns[parent]]
        if fork.forked_at_turn_id not in ids:
            break
        shares[parent] = turns[parent][: ids.index(fork.forked_at_turn_id) + 1]
        fork = family[parent]
    return [turn for share in reversed(shares.values()) for turn in share]
