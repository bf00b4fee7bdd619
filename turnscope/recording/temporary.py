"""A database that lasts as long as a test or a replay."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from turnscope_collector.access.local import StoreReader
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Endpoints, Engine


class TemporaryReader:
    """Before each query it stores the OTLP requests that `take_requests` gives. The file is made at the first query."""

    engine: Engine = "duckdb"

    def __init__(self, take_requests: Callable[[], list[bytes]]) -> None:
        self._take_requests = take_requests
        self._lock = threading.Lock()
        self._closing = ExitStack()
        self._store: Store | None = None

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        return self.store_reader().sql(query, params, cancel=cancel)

    def revision(self, known: str | None = None) -> str:
        return self.store_reader().revision()

    def endpoints(self) -> Endpoints | None:
        return None

    def close(self) -> None:
        self._closing.close()

    def store_reader(self) -> StoreReader:
        with self._lock:
            if self._store is None:
                folder = self._closing.enter_context(TemporaryDirectory(prefix="turnscope-"))
                store = Store(Path(folder, "turns.duckdb"), is_folder_private=True)
                self._store = self._closing.enter_context(closing(store))
            if (new := self._take_requests()) and (faults := store_bundle(self._store, Bundle(new, Privacy())).faults):
                raise InvalidInputError(faults[0].message)
            return StoreReader(self._store)
