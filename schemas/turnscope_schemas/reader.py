"""The one way to read: run SQL on the public views, wherever the database is."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import pyarrow as pa

Engine = Literal["duckdb", "clickhouse"]

MINOR_REVISION = "~"
"""Revisions that differ only from this character on differ by more steps of a large trace, which is slow to derive."""

AS_OF = "\n-- as of revision "
"""Ends a query, before a revision, to say that it need not wait for what has arrived since."""
PLAIN_REVISION = re.compile(r"[\w~-]+")
"""One that can follow `AS_OF`."""


class Endpoints(NamedTuple):
    http_url: str
    grpc_url: str
    warnings: tuple[str, ...] = ()
    """What the receiver wants its users to know, such as that a privacy option was left out."""


class Reader(Protocol):
    """Safe to call from several threads. Failures are `TurnscopeError`s."""

    engine: Engine
    """Whose SQL it takes."""

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        """Run one read-only statement. Setting `cancel` stops it with a `QueryError`."""
        ...

    def revision(self, known: str | None = None) -> str:
        """A token that differs whenever the data may have changed. It may wait a second to differ from `known`."""
        ...

    def endpoints(self) -> Endpoints | None:
        """Where the receiver that feeds this database listens, or None if there is none."""
        ...


def split_revision(query: str) -> tuple[str, str]:
    """The query without its `AS_OF` ending, and the revision in that, if it has one."""
    start, found, revision = query.rpartition(AS_OF)
    return (start, revision) if found and PLAIN_REVISION.fullmatch(revision) else (query, "")


def kept_open(reader: Reader) -> AbstractContextManager[object]:
    """For a burst of queries. A reader that opens a file for each one does it once, and other processes wait."""
    own: AbstractContextManager[object] = getattr(reader, "kept_open", nullcontext)()
    return own
