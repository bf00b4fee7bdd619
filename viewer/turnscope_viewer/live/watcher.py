"""Notices new data, and a receiver that comes or goes."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from textual.message import Message

from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.reader import MINOR_REVISION, Endpoints, Reader

_POLL_SECONDS = 0.3
# Each change makes the receiver derive and the screens query. This keeps a new turn within a second of its arrival.
_SECONDS_BETWEEN_CHANGES = 0.6
_SECONDS_BETWEEN_MINOR_CHANGES = 5
_BUSY_AFTER_CHANGES = 5


@dataclass(frozen=True)
class Connection:
    """With no endpoints and no failure, the database is a file that no receiver has open."""

    revision: str | None = None
    endpoints: Endpoints | None = None
    failure: str | None = None
    is_busy: bool = field(default=False, compare=False)
    """Data has been arriving for some seconds without a pause."""


@dataclass
class ConnectionChanged(Message):
    reader: Reader
    connection: Connection


class Watcher:
    def __init__(self, reader: Reader, connection: Connection, post: Callable[[Message], object]) -> None:
        self._reader = reader
        self._connection = connection
        self._post = post
        self._stopped = threading.Event()
        # A daemon, because a receiver that has vanished can keep a poll waiting for seconds.
        threading.Thread(target=self._watch, name="turnscope-watcher", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        pause, latest, minor_due_at = _POLL_SECONDS, self._connection, 0.0
        changed_at = deque([-math.inf], _BUSY_AFTER_CHANGES)
        while not self._stopped.wait(pause):
            pause, latest = _POLL_SECONDS, poll(self._reader, latest)
            shown, now = self._connection, time.monotonic()
            if _major(latest) != _major(shown) or (latest != shown and now >= minor_due_at):
                self._connection, pause = latest, _SECONDS_BETWEEN_CHANGES
                minor_due_at = now + _SECONDS_BETWEEN_MINOR_CHANGES
                changed_at.append(now)
                is_busy = now - changed_at[0] < _BUSY_AFTER_CHANGES * _SECONDS_BETWEEN_CHANGES
                self._post(ConnectionChanged(self._reader, replace(latest, is_busy=is_busy)))


def _major(connection: Connection) -> Connection:
    return replace(connection, revision=connection.revision and connection.revision.partition(MINOR_REVISION)[0])


def poll(reader: Reader, before: Connection) -> Connection:
    try:
        revision = reader.revision(before.revision)
        return before if revision == before.revision else Connection(revision, reader.endpoints())
    except TurnscopeError as error:
        return Connection(failure=str(error))
