"""How far each session file has been read. The database keeps this, so a file is never read twice."""

from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from turnscope_collector.access.by_path import run_on_database
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.dialects.assistants.rows import Progress


class Cursor(Struct):
    progress: Progress
    offset: int = 0
    line: int = 0
    time_ns: int = 0
    """Of the latest row that had one."""
    tail_digest: int = 0
    """Of the bytes before the offset. If those change, the file was written anew."""


class Cursors:
    def __init__(self, database: Path | None) -> None:
        """With no database, every file is read from its start."""
        self._database = database
        self._by_file: dict[int, Cursor] | None = None

    def get(self, file_digest: int) -> Cursor | None:
        return self._loaded().get(file_digest)

    def put(self, file_digest: int, cursor: Cursor) -> None:
        self._loaded()[file_digest] = cursor

    def latest_turns(self) -> dict[str | None, str | None]:
        """By session."""
        in_order = sorted(self._loaded().values(), key=lambda cursor: cursor.time_ns)
        return {cursor.progress.session_id: cursor.progress.turn_id for cursor in in_order}

    def forget(self) -> None:
        """Call this if rows that were read may not have been stored."""
        self._by_file = None

    def _loaded(self) -> dict[int, Cursor]:
        if self._by_file is None:
            database = self._database
            stored = run_on_database(database, _as_owner, _through_owner) if database and database.exists() else {}
            self._by_file = {key: msgspec.json.decode(text, type=Cursor) for key, text in stored.items()}
        return self._by_file


def _as_owner(path: Path) -> dict[int, str]:
    from turnscope_collector.store.sessions import read_cursors
    from turnscope_collector.store.store import Store

    with closing(Store(path)) as store:
        return store.run(read_cursors)


def _through_owner(remote: RemoteReader) -> dict[int, str]:
    return msgspec.json.decode(remote.request("GET", "/api/import/cursors", b""), type=dict[int, str])
