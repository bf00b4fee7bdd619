"""Upgrades a format 1 file by storing its facts again, in a new file beside it. The original is never written.

A reader uses the new file where it is. A writer gives it the database's name, and keeps the original under another.
Storing a record twice changes nothing, so an upgrade that was killed goes on from the last position that it noted.
"""

import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import duckdb
from filelock import FileLock

from turnscope_collector.store import outbox
from turnscope_collector.store.database import MEMORY_ERRORS, Database, drop_cached_blocks
from turnscope_collector.store.derivation.crash_log import CrashLog
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_collector.store.private import private_umask
from turnscope_collector.store.rules import NO_RULES, Rules
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.upgrade.files import UpgradeFiles
from turnscope_collector.store.upgrade.format_1 import Format1, open_format_1
from turnscope_collector.store.upgrade.in_place import bring_up_to_date
from turnscope_collector.store.upgrade.position import FINISHED, POSITION, SOURCE, copy_position, finished_copy
from turnscope_schemas.errors import DatabaseError, QueryError
from turnscope_schemas.format import write_setting
from turnscope_schemas.integrity import check_file, explained

_PROGRESS_SECONDS = 2
_LOCK_SECONDS = 15
# DuckDB fills whatever limit it has with cached blocks, so the limit rises only if one read of the old file needs more.
_MEMORY_LIMITS = ("256MB", "1GB", "4GB", "16GB")


def upgrade_for_writing(path: Path) -> None:
    """Afterwards `path` is missing, or is sound and needs no new file. The caller holds the ownership lock."""
    files = UpgradeFiles(path)
    if not files.is_swap_unfinished():
        if check_file(path) != 1:
            return
        _ensure_copy(files, None)
    files.swap()
    _say(f"Upgraded {path}. The older release can still open {files.original}; delete that when you are sure.")


def upgraded_for_reading(path: Path, cancel: threading.Event | None = None) -> Path:
    """The file to read in place of `path`, which is itself unless it is in format 1. The caller holds the lock."""
    files = UpgradeFiles(path)
    if files.is_swap_unfinished():
        upgrade_for_writing(path)
    if check_file(path) != 1:
        return path
    if _ensure_copy(files, cancel):
        _say(f"{path} is in an older format, and was left as it is. Reading {files.copy}, an upgraded copy.")
    return files.copy


def _ensure_copy(files: UpgradeFiles, cancel: threading.Event | None) -> bool:
    """Returns whether there was anything left to do."""
    if finished_copy(files.database):
        return False
    # A reader upgrades in a child process, which outlives a killed parent for a moment.
    lock = FileLock(f"{files.copy}.lock", timeout=_LOCK_SECONDS, mode=0o600)
    for memory_limit in _MEMORY_LIMITS:
        try:
            with private_umask(), lock, open_format_1(files.database, memory_limit) as source:
                _fill_copy(files, source, _Progress(files.database, cancel))
            return True
        except MEMORY_ERRORS:
            reason = "there is not enough memory"
        except (duckdb.Error, OSError, DatabaseError) as error:
            reason = explained(error) if isinstance(error, duckdb.Error) else str(error)
            break
    raise DatabaseError(f"{files.database} could not be upgraded, and is unchanged: {reason}")


def _fill_copy(files: UpgradeFiles, source: Format1, progress: "_Progress") -> None:
    if (position := copy_position(files)) is None:
        files.remove_copy()
    with closing(Database(files.copy)) as database, closing(CrashLog(files.copy)) as crash_log:
        tables = Tables(database.connect())
        rules = bring_up_to_date(tables, NO_RULES) if position else _begin(files, source, tables)
        ingest = Ingest(tables, crash_log)
        if position != FINISHED:
            _store_facts(source, ingest, rules, int(position or 0), progress)
        ingest.deriver.derive_all(lambda work: work(), lambda done, total: progress(done, total, "traces derived"))
        _note(tables, FINISHED)
        # The swap moves the file alone, so nothing may be left in its log.
        tables.execute("CHECKPOINT")


def _begin(files: UpgradeFiles, source: Format1, tables: Tables) -> Rules:
    settings = source.settings()
    rules = bring_up_to_date(tables, Rules(conversation_attribute=settings.get("conversation_attribute")))
    with tables.transaction():
        for name, value in {**settings, SOURCE: files.stamp(), POSITION: "0"}.items():
            write_setting(tables.connection, name, value)
        # The traces that remain join the outbox as they are stored, since their derived rows change.
        outbox.note_deletions(tables, source.unshipped_deletions())
    return rules


def _store_facts(source: Format1, ingest: Ingest, rules: Rules, position: int, progress: "_Progress") -> None:
    total = source.record_count()
    progress(position, total, "records copied")
    for batch in source.batches(position):
        if count := len(batch.spans) + len(batch.logs):
            ingest.write([PreparedBatch.of([batch], rules)])
            _note(ingest.tables, str(position := position + count))
            drop_cached_blocks(ingest.tables.connection)
            progress(position, total, "records copied")
    if position != total:
        raise DatabaseError(f"only {position:,} of its {total:,} records could be read; restore a backup")


def _note(tables: Tables, position: str) -> None:
    with tables.transaction():
        write_setting(tables.connection, POSITION, position)


class _Progress:
    def __init__(self, path: Path, cancel: threading.Event | None) -> None:
        self._path = path
        self._cancel = cancel
        self._due = time.monotonic()

    def __call__(self, done: int, total: int, what: str) -> None:
        if self._cancel and self._cancel.is_set():
            raise QueryError("the query was cancelled while the database was being upgraded")
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PROGRESS_SECONDS
            _say(f"Upgrading {self._path.name}: {done:,} of {total:,} {what}")


def _say(line: str) -> None:
    sys.stderr.write(f"{line}\n")
