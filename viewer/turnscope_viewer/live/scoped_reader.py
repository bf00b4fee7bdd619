"""A reader whose queries can all be cancelled, and need see nothing after a revision."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from turnscope_schemas.reader import AS_OF, PLAIN_REVISION, Endpoints, Reader

if TYPE_CHECKING:
    import pyarrow as pa


class ScopedReader:
    def __init__(self, reader: Reader, cancel: threading.Event | None, as_of: str | None) -> None:
        self._ending = AS_OF + as_of if as_of and PLAIN_REVISION.fullmatch(as_of) else ""
        self._reader = reader
        self._cancel = cancel
        self.engine = reader.engine

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        return self._reader.sql(query + self._ending, params, cancel=cancel or self._cancel)

    def revision(self, known: str | None = None) -> str:
        return self._reader.revision(known)

    def endpoints(self) -> Endpoints | None:
        return self._reader.endpoints()
