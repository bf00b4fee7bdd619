"""Who has the database open.

A DuckDB file that is open for writing refuses every other process. So whoever opens it holds a lock on a file beside
it, and writes its process id in another. A receiver replaces that one with an owner file, which says how to reach it.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from turnscope_collector.access.suspension import SuspendedError, is_suspended
from turnscope_schemas.errors import DatabaseError, StartupError

_RETRY_SECONDS = 0.02
_SUSPENDED_SECONDS = 2

# A process that takes the lock removes a stale owner file at once. A file that lasts longer than this is not stale.
_CLEARING_SECONDS = 0.3


class Owner(NamedTuple):
    pid: int
    http_url: str
    grpc_url: str
    token: str
    certificate: str | None = None
    """The SHA-256 of its TLS certificate, which need not name this machine or be signed by anyone."""

    def __repr__(self) -> str:
        return f"process {self.pid} on {self.http_url}"


class AlreadyOwnedError(StartupError):
    def __init__(self, database: Path, owner: Owner) -> None:
        super().__init__(
            f"turnscope is already receiving into {database}, as {owner}; stop it, or choose another database with --db"
        )
        self.owner = owner


class Ownership:
    def __init__(self, database: Path) -> None:
        self.database = database.expanduser().resolve()
        self._owner_file = Path(f"{self.database}.owner")
        self._pid_file = Path(f"{self.database}.pid")
        self._lock = FileLock(f"{self.database}.lock", mode=0o600, thread_local=False)

    def try_acquire(self) -> bool:
        try:
            self.database.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self._owner_file.unlink(missing_ok=True)
        except Timeout:
            return False
        except OSError as error:
            raise DatabaseError(f"{self.database}: its folder cannot be written ({error.strerror})") from None
        # It only improves an error message, so a full disk must not stop a reader here.
        with suppress(OSError):
            self._pid_file.unlink(missing_ok=True)
            _create_private(self._pid_file, str(os.getpid()))
        return True

    def wait_to_acquire(self) -> Iterator[Owner | None]:
        """Ends once the lock is taken. After each failed try, yields the receiver that holds it, if one does."""
        last_seen_running = time.monotonic()
        while not self.try_acquire():
            yield self.owner()
            if not ((pid := self._pid()) and is_suspended(pid)):
                last_seen_running = time.monotonic()
            elif time.monotonic() - last_seen_running > _SUSPENDED_SECONDS:
                raise SuspendedError(self.database, pid)
            time.sleep(_RETRY_SECONDS)

    def acquire(self) -> None:
        """Wait for readers and commands to finish. A receiver never finishes, so that is an error."""
        unowned_at = time.monotonic()
        for owner in self.wait_to_acquire():
            if owner is None:
                unowned_at = time.monotonic()
            elif time.monotonic() - unowned_at > _CLEARING_SECONDS:
                if is_suspended(owner.pid):
                    raise SuspendedError(self.database, owner.pid)
                raise AlreadyOwnedError(self.database, owner)

    def announce(self, owner: Owner) -> None:
        try:
            _create_private(self._owner_file, json.dumps(owner._asdict()))
            self._pid_file.unlink(missing_ok=True)
        except OSError as error:
            raise DatabaseError(f"{self._owner_file}: {error.strerror}") from None

    def withdraw(self) -> None:
        if self._is_ours():
            self._owner_file.unlink(missing_ok=True)

    def release(self) -> None:
        if self._is_ours():
            self._owner_file.unlink(missing_ok=True)
            self._pid_file.unlink(missing_ok=True)
        self._lock.release()

    def owner(self) -> Owner | None:
        """The receiver that announced itself last. It may have died since."""
        try:
            fields = json.loads(self._owner_file.read_bytes())
            return Owner(**{name: fields[name] for name in Owner._fields if name in fields})
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return None
        except OSError as error:
            raise DatabaseError(f"{self._owner_file}: {error.strerror}") from None

    def _pid(self) -> int | None:
        try:
            return int(self._pid_file.read_bytes())
        except (OSError, ValueError):
            return owner.pid if (owner := self.owner()) else None

    def _is_ours(self) -> bool:
        """If the folder was removed and made again, the files in it now belong to another process."""
        return self._pid() in (os.getpid(), None)


def _create_private(file: Path, text: str) -> None:
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as stream:
        stream.write(text)
