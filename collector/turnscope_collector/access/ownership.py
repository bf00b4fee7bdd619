"""Who has the database open.

A DuckDB file that is open for writing refuses every other process. So whoever opens it holds a lock on a file beside
it, and a receiver also writes down where it can be reached.
"""

import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from turnscope_schemas.errors import DatabaseError, StartupError

RETRY_SECONDS = 0.02

# Whoever takes the lock clears a dead owner's file at once, so one that outlasts this is a living owner's.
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
        return True

    def acquire(self) -> None:
        """Wait for readers and commands to finish. A receiver never finishes, so that is an error."""
        unowned_at = time.monotonic()
        while not self.try_acquire():
            if (owner := self.owner()) is None:
                unowned_at = time.monotonic()
            elif time.monotonic() - unowned_at > _CLEARING_SECONDS:
                raise AlreadyOwnedError(self.database, owner)
            time.sleep(RETRY_SECONDS)

    def announce(self, owner: Owner) -> None:
        try:
            descriptor = os.open(self._owner_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                json.dump(owner._asdict(), file)
        except OSError as error:
            raise DatabaseError(f"{self._owner_file}: {error.strerror}") from None

    def withdraw(self) -> None:
        self._owner_file.unlink(missing_ok=True)

    def release(self) -> None:
        self.withdraw()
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
