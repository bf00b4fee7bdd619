"""Reacts at once when the database's files are removed under a receiver, without waiting for the next export."""

import logging
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from turnscope_collector.access.cancelling import polling
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import TurnscopeError

_POLL_SECONDS = 0.5

_log = logging.getLogger(__name__)


def watching_files(store: Store) -> AbstractContextManager[None]:
    return polling(_POLL_SECONDS, _FileWatch(store).check, wait_for_last_call=True)


class _FileWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision = store.revision()
        self._has_warned = False

    def check(self) -> None:
        store = self._store
        if problem := store.file.problem():
            if not self._has_warned:
                self._has_warned = True
                _log.warning("%s", problem)
                store.detach_if_file_is_gone()
        elif (revision := store.revision()) != self._revision and not Path(f"{store.path}.wal").exists():
            # If someone removed the write-ahead log, commits are going to a file that a crash would lose.
            with suppress(TurnscopeError):
                store.run(lambda tables: tables.execute("CHECKPOINT"))
                self._revision = revision
