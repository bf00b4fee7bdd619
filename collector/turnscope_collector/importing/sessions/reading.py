"""Cuts the new part of a session file into entries, each with rows of one turn."""

import codecs
import io
import os
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.assistants.assistant import Assistant
from turnscope_collector.dialects.assistants.registry import ASSISTANTS
from turnscope_collector.dialects.assistants.rows import ANY_TURN, TURN_ID, Position, Progress, Row, instant_ns
from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, Entry, Place, Problem
from turnscope_collector.importing.formats.session_rows import SessionRows
from turnscope_collector.importing.json_values import REQUEST
from turnscope_collector.importing.sessions.cursors import Cursor, Cursors
from turnscope_collector.importing.window import VIEW_BYTES, Window, is_compressed

_HEAD_LINES = 20
_HEAD_LINE_BYTES = 16 * 2**20
_TAIL_BYTES = 256
_ENTRY_BYTES = 2 * 2**20
_LINE_BYTES = MAX_ENTRY_BYTES // 2
# A crash can leave zero bytes where a line was about to be written.
_PADDING = b" \t\r\n\0"


class SessionFile(NamedTuple):
    assistant: Assistant
    digest: int
    """Of its name and first row, so that a file which is moved or copied is still known."""
    position: Position

    @classmethod
    def at(cls, path: Path) -> "SessionFile | None":
        """None for a file of another kind. Raises `OSError`."""
        with path.open("rb") as stream:
            for line, row in _head(io.BytesIO(Window(stream).data) if is_compressed(stream) else stream):
                for assistant in ASSISTANTS.values():
                    if position := assistant.files.open(path.resolve(), row):
                        return cls(
                            assistant, xxh3_64_intdigest(os.fsencode(path.name.partition(".")[0]) + line), position
                        )
        return None

    def entries(self, stream: io.BufferedReader, cursors: Cursors) -> Iterator[Entry | Problem]:
        if not is_compressed(stream):
            yield from _Reading(self, stream, cursors).entries()
            return
        # Going on from a cursor needs a file in which one can seek.
        window = Window(stream)
        with TemporaryFile() as plain:
            while window.fill(VIEW_BYTES) or window.data:
                plain.write(window.take(VIEW_BYTES))
            yield from _Reading(self, plain, cursors).entries()
        if window.damage:
            yield Problem(Place(), f"it could not be read to its end: {window.damage}")


def _head(stream: BinaryIO) -> Iterator[tuple[bytes, Row]]:
    lines = map(_trimmed, iter(lambda: stream.readline(_HEAD_LINE_BYTES), b""))
    for line in islice(filter(None, lines), _HEAD_LINES):
        if not line.startswith(b"{") or REQUEST.match(line):
            return
        try:
            yield line, _parsed(line)
        except ValueError:
            continue


def _trimmed(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip(_PADDING)


def _parsed(line: bytes) -> Row:
    row = jsontext.loads(line.decode(errors="replace"))
    return row if type(row) is dict else {}


class _Reading:
    def __init__(self, file: SessionFile, stream: BinaryIO, cursors: Cursors) -> None:
        self._file, self._stream, self._cursors = file, stream, cursors
        self._position = deepcopy(file.position)
        self._cursor = Cursor(self._position.progress)
        self._attributes: Attributes = {}
        self._rows: list[tuple[int, int, Raw]] = []
        self._size = 0

    def entries(self) -> Iterator[Entry | Problem]:
        stored = self._cursors.get(self._file.digest)
        if stored and self._tail_digest(stored.offset) == stored.tail_digest:
            if not self._stream.read(1):
                return
            self._resume(stored)
        cursor, position = self._cursor, self._position
        start = self._stream.seek(cursor.offset)
        latest_turns = self._cursors.latest_turns() if position.is_index else {}
        for row in self._new_rows():
            if isinstance(row, Problem):
                yield row
            elif (kept := self._file.assistant.files.advance(position, row)) is not None:
                if position.is_index:
                    position.progress.turn_id = latest_turns.get(position.progress.session_id) or ANY_TURN
                if self._attributes and (position.attributes() != self._attributes or self._size > _ENTRY_BYTES):
                    yield self._entry(None)
                self._add(kept)
                yield from map(self._copy, position.earlier_turn_ids)
            position.earlier_turn_ids, position.own_turn_id = (), None
        # Rows that still wait for their first turn are read again next time.
        if cursor.offset > start and (self._attributes or not self._rows):
            cursor.tail_digest = self._tail_digest(cursor.offset)
            self._cursors.put(self._file.digest, cursor)
            yield self._entry(cursor)

    def _resume(self, stored: Cursor) -> None:
        self._stream.seek(0)
        for _, row in _head(self._stream):
            if self._position.project:
                break
            self._file.assistant.files.advance(self._position, row)
        self._cursor = deepcopy(stored)
        self._position.progress = self._cursor.progress

    def _new_rows(self) -> Iterator[Row | Problem]:
        cursor, stream = self._cursor, self._stream
        while line := stream.readline(_LINE_BYTES):
            size, last_piece = len(line), line
            while len(last_piece) == _LINE_BYTES and not last_piece.endswith(b"\n"):
                size += len(last_piece := stream.readline(_LINE_BYTES))
            place, is_whole = Place(cursor.line + 1), last_piece.endswith(b"\n")
            found: Row | Problem
            try:
                if size > _LINE_BYTES:
                    raise ValueError(f"it is over {_LINE_BYTES // 2**20} MiB")
                found = _parsed(trimmed) if (trimmed := _trimmed(line)) else {}
            except ValueError as error:
                if not is_whole:
                    # The assistant is still writing it.
                    return
                found = Problem(place, f"this row was left out: {getattr(error, 'msg', error)}")
            cursor.offset, cursor.line = cursor.offset + size, cursor.line + is_whole
            if found:
                yield found

    def _add(self, row: Row) -> None:
        cursor, progress = self._cursor, self._position.progress
        cursor.time_ns = instant_ns(row.get("timestamp") or row.get("updated_at")) or cursor.time_ns
        self._rows.append((cursor.line, cursor.time_ns, Raw(encoded := jsontext.encode(row))))
        self._size += len(encoded)
        if _is_placed(progress):
            self._attributes = self._position.attributes()

    def _entry(self, cursor: Cursor | None) -> Entry:
        body = jsontext.encode(SessionRows(self._file.assistant.name, self._attributes, self._rows))
        self._attributes, self._rows, self._size = {}, [], 0
        return Entry(Place(), body, {self._file.digest: jsontext.dumps(cursor)} if cursor else {})

    def _copy(self, turn_id: str) -> Entry:
        """Of the latest row."""
        rows = SessionRows(self._file.assistant.name, self._attributes | {TURN_ID: turn_id}, self._rows[-1:])
        return Entry(Place(), jsontext.encode(rows), {})

    def _tail_digest(self, offset: int) -> int:
        start = self._stream.seek(max(offset - _TAIL_BYTES, 0))
        return xxh3_64_intdigest(self._stream.read(offset - start))


def _is_placed(progress: Progress) -> bool:
    return progress.session_id is not None and progress.turn_id is not None
