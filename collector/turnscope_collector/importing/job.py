"""One run of `turnscope import`: reads the sources, and keeps a few bundles on their way to the database."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from turnscope_collector.access.by_path import run_on_database
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.importing.bundles import Bundle, Outcome, store_bundle
from turnscope_collector.importing.entries import Entry, Problem
from turnscope_collector.importing.sources import Source
from turnscope_collector.importing.writing import post_bundle
from turnscope_collector.privacy.options import Privacy

Entries = list[tuple[Source, Entry]]
Deliver = Callable[[Bundle], Outcome]

# Preparing one takes a worker some 15 times its size.
_BUNDLE_BYTES = 3 * 2**20
_BUNDLE_ENTRIES = 5000
_IN_FLIGHT = 3


class Import:
    def __init__(
        self,
        sources: list[Source],
        database: Path,
        privacy: Privacy,
        on_progress: Callable[["Import"], None] = lambda job: None,
        stopping: threading.Event | None = None,
    ) -> None:
        self.sources = sources
        self.new_spans = 0
        self.new_logs = 0
        self.warnings: list[str] = []
        self._database = database
        self._privacy = privacy
        self._on_progress = on_progress
        self._stopping = stopping or threading.Event()
        self._cursors: dict[int, str] = {}
        """Of what is stored. They go with the next bundle."""
        self._unread = self._bundles()
        # A pipe cannot be read again, so these are kept for the next owner in case a receiver stops half-way.
        self._unsettled: deque[Entries] = deque()

    def run(self) -> None:
        # With nothing to store, no database is created.
        if first := next(self._unread, None):
            self._unsettled.append(first)
            run_on_database(self._database, self._as_owner, self._through_owner)

    def _as_owner(self, path: Path) -> None:
        # Loading DuckDB takes longer than a small import through a receiver.
        from turnscope_collector.privacy.last_used import missing_options_warning
        from turnscope_collector.store.store import Store

        with closing(Store(path)) as store:
            if warning := missing_options_warning(store, self._privacy):
                self.warnings.append(warning)
            self._deliver_all(partial(store_bundle, store))
            store.catch_up()

    def _through_owner(self, remote: RemoteReader) -> None:
        self._deliver_all(partial(post_bundle, remote))

    def _deliver_all(self, deliver: Deliver) -> None:
        with ThreadPoolExecutor(_IN_FLIGHT, "turnscope-import") as pool:

            def start(bundle: Entries) -> Future[Outcome]:
                cursors, self._cursors = self._cursors, {}
                return pool.submit(deliver, Bundle([entry.body for _, entry in bundle], self._privacy, cursors))

            outcomes = deque(map(start, self._unsettled))
            for bundle in self._unread:
                self._unsettled.append(bundle)
                outcomes.append(start(bundle))
                if len(outcomes) > _IN_FLIGHT:
                    self._settle(outcomes.popleft().result())
            while outcomes:
                self._settle(outcomes.popleft().result())
            if self._cursors:
                start([]).result()

    def _bundles(self) -> Iterator[Entries]:
        bundle: Entries = []
        size = 0
        for source in self.sources:
            for entry in source.read(self._database):
                if self._stopping.is_set():
                    return
                if bundle and (size + len(entry.body) > _BUNDLE_BYTES or len(bundle) == _BUNDLE_ENTRIES):
                    yield bundle
                    bundle, size = [], 0
                bundle.append((source, entry))
                size += len(entry.body)
        if bundle:
            yield bundle

    def _settle(self, outcome: Outcome) -> None:
        bundle = self._unsettled.popleft()
        self.new_spans += outcome.new_spans
        self.new_logs += outcome.new_logs
        faults = {fault.index: fault for fault in outcome.faults}
        for index, (source, (place, _, cursors)) in enumerate(bundle):
            self._cursors.update(cursors)
            if fault := faults.get(index):
                source.note(Problem(place._replace(line=place.line and place.line + fault.lines_in), fault.message))
                source.partial_entries += fault.is_partial
            else:
                source.sound_entries += 1
        self._on_progress(self)
