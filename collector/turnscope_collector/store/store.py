"""A database that this process owns."""

import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakSet

import duckdb

from turnscope_collector import error_log
from turnscope_collector.decode.records import Batch
from turnscope_collector.store.database import Connection, Database
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.file_guard import FileGuard
from turnscope_collector.store.ingest.catch_up import CatchUp, holding
from turnscope_collector.store.ingest.facts import Added
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.ingest.workers import LARGE_BYTES, Workers
from turnscope_collector.store.private import make_private, private_umask
from turnscope_collector.store.rules import NO_RULES, Rules
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.upgrade.in_place import bring_up_to_date
from turnscope_collector.store.upgrade.migration import upgrade_for_writing
from turnscope_collector.store.writer import Writer
from turnscope_schemas.errors import DatabaseError, TurnscopeError, UnavailableError
from turnscope_schemas.reader import MINOR_REVISION

Result = TypeVar("Result")

_CLOSING_SECONDS = 10
_LAST_CATCH_UP_SECONDS = 2
_ROOM_FOR_THE_INBOX_BYTES = 256 * 2**20


class Receipt(NamedTuple):
    added: Added
    rejected_spans: int


class Store:
    """Safe to use from several threads. The caller must hold the ownership lock."""

    def __init__(self, path: Path, rules: Rules = NO_RULES, *, is_folder_private: bool = False) -> None:
        """In a folder that is closed to other users, it can leave the process's umask alone."""
        self.path = path
        self.refusal: str | None = None
        """If set, every request is refused with this message."""
        self._reader_connections: WeakSet[Connection] = WeakSet()
        self._reopening = threading.Lock()
        self._is_detached = False
        self._derived_changes = -1
        self._catching_up = threading.Lock()
        with ExitStack() as stack:
            if not is_folder_private:
                stack.enter_context(private_umask())
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(error_log.writing_to(Path(f"{path}.log")))
            upgrade_for_writing(path)
            self.file = stack.enter_context(closing(FileGuard(path)))
            self._database = Database(path)
            stack.callback(self._close_database)
            self.file.start()
            tables = Tables(self._database.connect())
            try:
                self.rules = bring_up_to_date(tables, rules)
            except (DatabaseError, duckdb.Error) as error:
                raise DatabaseError(f"{path}: {error}") from None
            make_private(path)
            self._ingest = Ingest(tables, stack.enter_context(closing(CrashLog(path))))
            self._workers = stack.enter_context(closing(Workers()))
            self._writer = stack.enter_context(closing(Writer(self._ingest, self._reopen_if_failed, self.file.check)))
            stack.callback(self.detach_if_file_is_gone)
            self._closing = stack.pop_all()
        self._catch_up = CatchUp(self._ingest.deriver, lambda work: self._writer.run(lambda _: work()))
        self._instance_id = uuid.uuid4().hex[:8]

    def add(self, batch: Batch) -> Added:
        """Returns once the batch is on disk."""
        return self.receive(lambda: [batch], 0).added

    def receive(self, decode: Callable[[], Iterable[Batch]], size: int) -> Receipt:
        """Decode a request of `size` bytes and add it. A large one goes to another process, so `decode` must pickle."""
        if refusal := self.refusal:
            raise UnavailableError(refusal)
        batch, added = self._writer.write(lambda: self._workers.prepare(decode, size, self.rules))
        self.file.check()
        return Receipt(added, batch.rejected_spans)

    def accept(self, decode: Callable[[], Iterable[Batch]], size: int) -> int:
        """Like `receive`, but a small request may wait in the inbox. Returns only how many spans were rejected."""
        # Nothing can be read until the inbox is emptied, and that needs room.
        if size >= LARGE_BYTES or self.refusal or self.file.free_bytes() < _ROOM_FOR_THE_INBOX_BYTES:
            return self.receive(decode, size).rejected_spans
        entry = self._workers.inbox_entry(decode, self.rules)
        if entry.request.packed.trace_ids:
            self._writer.accept(entry)
        self.file.check()
        return entry.request.packed.rejected_spans

    def run(self, task: Callable[[Tables], Result]) -> Result:
        """Run a task between two commits. It may write to `meta` only."""
        with suppress(UnavailableError):
            self._empty_inbox()
        return self._writer.run(lambda ingest: task(ingest.tables))

    def change(self, task: Callable[[Ingest], Result]) -> Result:
        """Run a task that alters the tables itself, while nothing else is written."""

        def run(ingest: Ingest) -> Result:
            try:
                ingest.empty_inbox()
                return task(ingest)
            finally:
                ingest.forget()
                self._writer.changes += 1

        return self._writer.run(run)

    def connect(
        self, *, needs_turns: bool = False, cancel: threading.Event | None = None, as_of: str = ""
    ) -> Connection:
        """A connection that sees the turns of everything added so far, or fails if it `needs_turns` and cannot.

        `as_of` is a revision, after which nothing is needed.
        """
        self.file.check()
        if not as_of:
            self._catch_up_for_query(needs_turns, cancel)
        elif not self._is_derived_up_to(as_of):
            # A screen's queries come together, and the first catches up for them all.
            with holding(self._catching_up, cancel):
                if not self._is_derived_up_to(as_of):
                    self._catch_up_for_query(needs_turns, cancel)
        try:
            return self._new_connection()
        except duckdb.Error:
            self._writer.run(lambda ingest: self._reopen_if_failed())
            return self._new_connection()

    def catch_up(self, cancel: threading.Event | None = None) -> None:
        """Wait until the traces that were put off are derived. Other requests are written meanwhile."""
        self._empty_inbox()
        self._derive_stale(cancel)

    def revision(self) -> str:
        minor = self._writer.minor_changes
        return f"{self._instance_id}-{self._writer.changes}{f'{MINOR_REVISION}{minor}' if minor else ''}"

    def detach_if_file_is_gone(self) -> None:
        """Leaves no write-ahead log at the path, where it would be taken for that of the next database there."""
        if self._is_detached or not self.file.problem():
            return
        self._is_detached = True
        self._writer.changes += 1
        with suppress(duckdb.Error, OSError):
            if self.file.is_overwritten():
                self._database.abandon()
                Path(f"{self.path}.wal").unlink()
            else:
                with self._new_connection() as connection:
                    connection.execute("CHECKPOINT")

    def close(self) -> None:
        """Derives what was put off first, unless that is a whole rebuild: the next to open the file finishes it."""
        time_is_up = threading.Event()
        timer = threading.Timer(_LAST_CATCH_UP_SECONDS, time_is_up.set)
        with self._closing, suppress(TurnscopeError):
            self._closing.callback(timer.cancel)
            timer.start()
            self.catch_up(time_is_up)

    def _is_derived_up_to(self, revision: str) -> bool:
        found = re.fullmatch(rf"{self._instance_id}-([0-9]{{1,18}})(?:{MINOR_REVISION}([0-9]{{1,18}}))?", revision)
        return found is not None and int(found[1]) + int(found[2] or 0) <= self._derived_changes

    def _catch_up_for_query(self, needs_turns: bool, cancel: threading.Event | None) -> None:
        changes = self._writer.changes + self._writer.minor_changes
        self._empty_inbox()
        try:
            self._derive_stale(cancel)
            self._derived_changes = max(self._derived_changes, changes)
        except UnavailableError as error:
            if needs_turns:
                raise UnavailableError(
                    f"the newest turns are not derived yet, so only spans and logs can be read: {error}"
                ) from None

    def _empty_inbox(self) -> None:
        if self._ingest.inbox.entries:
            self._writer.run(Ingest.empty_inbox)

    def _derive_stale(self, cancel: threading.Event | None) -> None:
        if self._ingest.is_behind:
            self._catch_up.run(cancel)

    def _new_connection(self) -> Connection:
        with self._reopening:
            connection = self._database.connect()
            self._reader_connections.add(connection)
            return connection

    def _reopen_if_failed(self) -> None:
        """DuckDB refuses all work after a checkpoint has failed. Its log has every commit, so reopening loses none."""
        try:
            self._ingest.tables.select("FROM meta.settings LIMIT 1")
        except duckdb.Error:
            with self._reopening:
                self._close_database()
                self._database = Database(self.path)
                self._ingest.tables = Tables(self._database.connect())
                self._ingest.forget()

    def _close_database(self) -> None:
        """DuckDB refuses to close under a running query, and a query takes a moment to notice an interrupt."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        while True:
            for connection in list(self._reader_connections):
                with suppress(duckdb.Error):
                    connection.interrupt()
            try:
                return self._database.close()
            except duckdb.Error as error:
                if time.monotonic() > deadline:
                    raise DatabaseError(f"{self.path} could not be closed: {error}") from None
                time.sleep(_CLOSING_SECONDS / 500)
