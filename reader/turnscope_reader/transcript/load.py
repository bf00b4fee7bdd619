"""Loads a conversation, with the turns that it inherited and the forks that left it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.calls import Succession, successions
from turnscope_reader.transcript.entries import Entry, Fork, HistoryChange, ModelCall, TurnStart
from turnscope_reader.transcript.interleave import Weaver
from turnscope_reader.transcript.rows import Tables, TurnRows, by_turn, fetch_tables
from turnscope_reader.transcript.trimming import Loss, trimmed
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Conversation, LlmCall, Turn

Lineage = list[tuple[Conversation, Tables]]
"""A conversation, the one that it was forked from, and so on."""


@dataclass(frozen=True, eq=False)
class Transcript:
    conversation: Conversation
    entries: list[Entry]
    """In reading order. A fork's inherited turns come first."""
    _successions: dict[str, Succession]
    _source: tuple[Lineage, list[Conversation]]

    @cached_property
    def turns(self) -> list[Turn]:
        return [entry.turn for entry in self.entries if isinstance(entry, TurnStart)]

    @property
    def llm_calls(self) -> list[LlmCall]:
        return [succession.call for succession in self._successions.values()]

    def is_inherited(self, turn: Turn) -> bool:
        return turn.conversation_id != self.conversation.conversation_id

    def succession(self, call: LlmCall) -> Succession:
        """What `load_context` needs."""
        return self._successions[call.span_id]


def load_transcript(reader: Reader, conversation_id: str, known: Transcript | None = None) -> Transcript:
    """Returns `known` itself if nothing has changed since that was loaded."""
    lineage = _lineage(reader, conversation_id)
    forks = _forks(reader, conversation_id)
    if known and known._source == (lineage, forks):
        return known
    turns = _turns(lineage)
    calls = {succession.call.span_id: succession for succession in successions(turns)}
    losses = trimmed(reader, calls.values())
    weaver = Weaver()
    entries: list[Entry] = []
    for rows in turns:
        turn = rows.turn
        is_inherited = turn.conversation_id != conversation_id
        if lineage[1:] and not is_inherited and turn.turn_index == 1:
            origin = entries[-1].turn if entries else turn
            entries.append(Fork(turn=origin, key="fork", direction="from", other=lineage[1][0]))
        for entry in weaver.weave(rows, is_inherited=is_inherited):
            if isinstance(entry, ModelCall) and (lost := losses.get(entry.call.span_id)):
                entries.append(_history_change(entry, lost))
            entries.append(entry)
        entries += [
            Fork(turn=turn, key=f"fork/{fork.conversation_id}", direction="to", other=fork)
            for fork in forks
            if fork.forked_at_turn_id == turn.turn_id
        ]
    return Transcript(lineage[0][0], entries, calls, (lineage, forks))


def title_of(conversation: Conversation) -> str:
    return (conversation.name or conversation.first_user_text or conversation.conversation_id)[:200]


def _history_change(call: ModelCall, loss: Loss) -> HistoryChange:
    return HistoryChange(
        turn=call.turn,
        key=f"{call.key}/history",
        depth=call.depth,
        inside=call.inside,
        span=call.span,
        llm_call=call.call,
        description=loss.description,
        changes=loss.changes,
    )


def _lineage(reader: Reader, conversation_id: str) -> Lineage:
    lineage: dict[str, tuple[Conversation, Tables]] = {}
    wanted: str | None = conversation_id
    while wanted is not None and wanted not in lineage and (found := _conversations(reader, [wanted])):
        lineage[wanted] = found[0], fetch_tables(reader, wanted)
        wanted = found[0].forked_from
    if not lineage:
        raise InvalidInputError(f"there is no conversation {conversation_id}")
    return list(lineage.values())


def _turns(lineage: Lineage) -> list[TurnRows]:
    turns: list[TurnRows] = []
    for conversation, tables in reversed(lineage):
        ids = [rows.turn.turn_id for rows in turns]
        inherited = ids.index(conversation.forked_at_turn_id) + 1 if conversation.forked_at_turn_id in ids else 0
        turns = turns[:inherited] + by_turn(tables)
    return turns


def _forks(reader: Reader, conversation_id: str) -> list[Conversation]:
    """This has to sum up every conversation, which is ten times as fast when it asks for the id alone."""
    found = reader.sql("SELECT conversation_id FROM conversations WHERE forked_from = ?", [conversation_id])
    return _conversations(reader, found.column(0).to_pylist()) if len(found) else []


def _conversations(reader: Reader, ids: list[str]) -> list[Conversation]:
    query = "SELECT * FROM conversations WHERE conversation_id IN ({ids}) ORDER BY started_at, conversation_id"
    return [Conversation.from_row(row) for row in sql(query, ids=values(ids)).run(reader).to_pylist()]
