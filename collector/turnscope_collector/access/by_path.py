"""Reads a database by its path, whether or not a receiver owns it just now."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from turnscope_collector.access import cancelling
from turnscope_collector.access.ownership import Owner, Ownership
from turnscope_collector.access.remote import RemoteReader, UnreachableError
from turnscope_collector.access.shared_file import SharedFile
from turnscope_collector.access.suspension import SuspendedError, is_suspended
from turnscope_schemas.errors import DatabaseError, TurnscopeError
from turnscope_schemas.reader import Endpoints, Engine

Result = TypeVar("Result")

_RETRY_FOR_SECONDS = 15


def run_on_database(
    path: Path,
    as_owner: Callable[[Path], Result],
    through_owner: Callable[[RemoteReader], Result],
    cancel: threading.Event | None = None,
) -> Result:
    """Call `as_owner` if the database is free, or `through_owner` if a receiver has it. Waits for any other process."""
    return _run(Ownership(path), as_owner, through_owner, cancel)


def _run(
    ownership: Ownership,
    as_owner: Callable[[Path], Result],
    through_owner: Callable[[RemoteReader], Result],
    cancel: threading.Event | None,
) -> Result:
    path = ownership.database
    unowned_at = time.monotonic()
    for owner in ownership.wait_to_acquire():
        if owner is None:
            unowned_at = time.monotonic()
        else:
            try:
                return through_owner(_remote(owner))
            except UnreachableError as error:
                if is_suspended(owner.pid):
                    raise SuspendedError(path, owner.pid) from None
                if time.monotonic() - unowned_at > _RETRY_FOR_SECONDS:
                    raise UnreachableError(f"process {owner.pid} owns {path}, but {error}") from None
        cancelling.check(cancel)
    try:
        return as_owner(path)
    finally:
        ownership.release()


def require_database(path: Path) -> None:
    """If the file was removed under a receiver, that receiver gives the better message."""
    if not (path.is_file() or PathReader(path).endpoints()):
        raise DatabaseError(f"there is no database at {path}; `turnscope` or `turnscope serve` creates one")


class PathReader:
    engine: Engine = "duckdb"

    def __init__(self, path: Path) -> None:
        self._ownership = Ownership(path)
        self.path = self._ownership.database
        self._file = SharedFile(self.path)

    def kept_open(self) -> AbstractContextManager[None]:
        return self._file.sharing()

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        require_database(self.path)
        with self._file.sharing():
            return _run(
                self._file,
                lambda _: self._file.sql(query, params, cancel),
                lambda remote: remote.sql(query, params, cancel=cancel),
                cancel,
            )

    def stream(self, query: str, consume: Callable[[pa.RecordBatchReader], None]) -> None:
        """Hand the result over a batch at a time. A receiver sends it whole, within its limits."""
        require_database(self.path)

        def as_owner(path: Path) -> None:
            from turnscope_collector.access.local import stream_once

            stream_once(path, query, consume)

        run_on_database(self.path, as_owner, lambda remote: consume(remote.sql(query).to_reader()))

    def revision(self, known: str | None = None) -> str:
        if remote := self._remote():
            with suppress(TurnscopeError):
                return remote.revision(known)
        return " ".join(_stamp(file) for file in (self.path, Path(f"{self.path}.wal")))

    def endpoints(self) -> Endpoints | None:
        if remote := self._remote():
            with suppress(TurnscopeError):
                return remote.endpoints()
        return None

    def _remote(self) -> RemoteReader | None:
        owner = self._ownership.owner()
        return _remote(owner) if owner else None


def _remote(owner: Owner) -> RemoteReader:
    return RemoteReader(owner.http_url, owner.token, owner.certificate, owner.pid)


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return "-"
    return f"{status.st_mtime_ns}:{status.st_size}"
