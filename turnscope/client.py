"""Recorded conversations, from Python."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from turnscope.locations import reader_for
from turnscope.marking import mark_one
from turnscope_collector.access.remote import RemoteReader
from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.exports.pydantic_ai.history import NEW_ID, export_history
from turnscope_reader.ids import find
from turnscope_reader.marks.mark import Label, change
from turnscope_reader.plain_numbers import with_plain_numbers
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.findings import load_findings
from turnscope_reader.queries.scores import load_scores
from turnscope_reader.queries.selection import CONVERSATIONS, selected
from turnscope_reader.queries.sql import Sql, sql
from turnscope_reader.transcript.lineage import Window, load_lineages
from turnscope_reader.transcript.rows import TurnRows, load_in_batches, load_rows
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Conversation, Finding, LlmCall, Message, Score, ToolCall, Turn
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    import pyarrow as pa
    from pydantic_ai.messages import ModelMessage

_LOG = logging.getLogger("turnscope")


def connect(
    source: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    clickhouse: str | None = None,
    demo: bool = False,
) -> Client:
    """Read a database file, whether or not a receiver owns it, or the receiver at a URL.

    With no arguments it reads what the command line would. `token` is for a URL, and defaults to TURNSCOPE_TOKEN.
    `demo` reads the sample conversations, in a throwaway database.
    """
    if demo:
        if source is not None or clickhouse:
            raise InvalidInputError("`demo` reads the samples, so it takes no source")
        return Client(reader_for(None, None, demo=True))
    if source is not None and clickhouse:
        raise InvalidInputError("give a source or `clickhouse`, not both")
    if source is None and not clickhouse:
        url, clickhouse, path = (os.environ.get(f"TURNSCOPE_{name}") for name in ("URL", "CLICKHOUSE", "DB"))
    elif isinstance(source, str) and "://" in source:
        url, path = source, None
    else:
        url, path = None, os.fspath(source) if source else None
    if url and token:
        reader: Reader = RemoteReader(url, token)
    else:
        reader = reader_for(Path(path).expanduser() if path else None, url, clickhouse)
    # A wrong path or address should fail here, where it was given.
    reader.sql("SELECT 1")
    return Client(reader)


class Client:
    """Only `mark` writes. It is safe to share between threads, and holds nothing open between calls.

    Wherever a conversation's id is asked for, a unique end of it will do. A turn is its number, its id or the end
    of that; -1 is the last.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def sql(self, query: str, params: Sequence[object] = ()) -> pa.Table:
        """Run one read-only statement on the views, with a value in `params` for each `?`."""
        if isinstance(params, str | bytes | Mapping):
            raise InvalidInputError("`params` is a list, with one value for each ? in the query")
        return with_plain_numbers(self._reader.sql(query, params))

    def conversations(self, filter: str = "", *, limit: int | None = None) -> list[Conversation]:
        """Those that pass a filter, such as `refund status:error since:2h`, most recently active first."""
        rows = sql(
            "SELECT {columns} FROM {rows} ORDER BY ended_at DESC, conversation_id {limit}",
            columns=", ".join(Conversation.model_fields),
            rows=selected(CONVERSATIONS, parse_filter(filter)),
            limit="" if limit is None else f"LIMIT {limit:d}",
        ).run(self._reader)
        return [self._displayable(Conversation.from_row(row)) for row in rows.to_pylist()]

    def conversation(self, conversation_id: str) -> Conversation:
        """In a notebook, it displays as a page."""
        [lineage] = load_lineages(self._reader, [self._whole(conversation_id)])
        return self._displayable(lineage.conversation)

    def turns(self, conversation_id: str | None = None) -> list[Turn]:
        """Its own turns, in order. With no id, this and the next three methods read every conversation."""
        if conversation_id is None:
            return [rows.turn for rows in self._turn_rows(None, None)]
        query = "SELECT * FROM turns WHERE conversation_id = ? ORDER BY turn_index"
        return list(map(Turn.from_row, self._reader.sql(query, [self._whole(conversation_id)]).to_pylist()))

    def messages(self, conversation_id: str | None = None, turn: int | str | None = None) -> list[Message]:
        """What was said in its own turns, or in one of them, with sub-agents' messages at a `depth` above 0."""
        return [message for rows in self._turn_rows(conversation_id, turn) for message in rows.messages]

    def tool_calls(self, conversation_id: str | None = None, turn: int | str | None = None) -> list[ToolCall]:
        """In the order that they were made, sub-agents' included."""
        turns = self._turn_rows(conversation_id, turn)
        return [step for rows in turns for step in rows.steps if isinstance(step, ToolCall)]

    def llm_calls(self, conversation_id: str | None = None, turn: int | str | None = None) -> list[LlmCall]:
        """In the order that they were made, sub-agents' included."""
        turns = self._turn_rows(conversation_id, turn)
        return [step for rows in turns for step in rows.steps if isinstance(step, LlmCall)]

    def scores(self, conversation_id: str | None = None, turn: int | str | None = None) -> list[Score]:
        """In the order that they were given, marks included. With no id, even those that match no turn."""
        return load_scores(self._reader, self._within(conversation_id, turn))

    def findings(self, conversation_id: str | None = None, turn: int | str | None = None) -> list[Finding]:
        """What went wrong or was wasted, the dearest first."""
        return load_findings(self._reader, self._within(conversation_id, turn))

    def all_messages(
        self, conversation_id: str, *, until: int | str = -1, fork: bool | str = False
    ) -> list[ModelMessage]:
        """The history at the end of a turn, for Pydantic AI's `message_history=`.

        A run that is given it continues the conversation, or with `fork` (True, or an id) starts a new one.
        """
        new_id = NEW_ID if fork is True else None if fork is False else fork
        return self._history(conversation_id, until, False, new_id)

    def new_messages(self, conversation_id: str, turn: int | str = -1) -> list[ModelMessage]:
        """The messages that one turn added to the history."""
        return self._history(conversation_id, turn, True, None)

    def mark(
        self,
        conversation_id: str,
        turn: int | str | None = None,
        *,
        label: Label | None = None,
        note: str | None = None,
        tags: Iterable[str] = (),
        expected: str | None = None,
        clear: bool = False,
    ) -> None:
        """Mark a turn, or else the whole conversation, as "good" or "bad". A turn's id alone marks that turn.

        What is not given stays, and tags are added. `clear` removes the mark first.
        """
        mark_one(self._reader, conversation_id, turn, change(label, note, tags, expected, clear), _LOG.warning)

    def _displayable(self, conversation: Conversation) -> Conversation:
        def as_frame() -> str:
            from turnscope_reader.exports.html.page import framed

            return framed(export_conversation(self._reader, conversation.conversation_id, ExportFormat.HTML))

        object.__setattr__(conversation, "_repr_html_", as_frame)
        return conversation

    def _history(self, conversation_id: str, turn: int | str, only_new: bool, fork: str | None) -> list[ModelMessage]:
        try:
            from pydantic_ai.messages import ModelMessagesTypeAdapter
        except ModuleNotFoundError as error:
            raise ImportError("message histories need Pydantic AI: pip install 'turnscope[pydantic-ai]'") from error
        content, notes = export_history(self._reader, self._whole(conversation_id), turn, only_new=only_new, fork=fork)
        for note in notes:
            _LOG.warning("%s", one_line(note))
        return ModelMessagesTypeAdapter.validate_json(content)

    def _turn_rows(self, conversation_id: str | None, turn: int | str | None) -> list[TurnRows]:
        if conversation_id is not None:
            whole = self._whole(conversation_id)
            turns = load_rows(self._reader, whole, None if turn is None else Window(turn)).turns
            return [rows for rows in turns if turn is not None or rows.turn.conversation_id == whole]
        if turn is not None:
            raise InvalidInputError("`turn` needs a conversation's id")
        ids = self._reader.sql("SELECT conversation_id FROM conversations")[0].to_pylist()
        found = {key: rows for _, batch in load_in_batches(self._reader, ids) for key, rows in batch.items()}
        return sorted(found.values(), key=lambda rows: (rows.turn.started_at, rows.turn.turn_index))

    def _within(self, conversation_id: str | None, turn: int | str | None) -> Sql:
        if turn is not None:
            [rows] = self._turn_rows(conversation_id, turn)
            return Sql("conversation_id = ? AND turn_id = ?", (rows.turn.conversation_id, rows.turn.turn_id))
        return Sql("1 = 1") if conversation_id is None else Sql("conversation_id = ?", (self._whole(conversation_id),))

    def _whole(self, identifier: str) -> str:
        return find(self._reader, identifier).conversation_id
