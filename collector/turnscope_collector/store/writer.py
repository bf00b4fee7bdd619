"""The one thread that writes. Requests that wait at the same time share a commit."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from turnscope_collector import error_log
from turnscope_collector.store.database import MEMORY_ERRORS, STORAGE_ERRORS
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.ingest.facts import Added
from turnscope_collector.store.ingest.inbox import Entry
from turnscope_collector.store.ingest.packed import Packed
from turnscope_collector.store.ingest.transactions import Ingest
from turnscope_schemas.errors import TurnscopeError, UnavailableError

Result = TypeVar("Result")

# A commit costs about 30 ms whatever it holds, so a batch waits a little for those that are still being prepared.
_ENOUGH_FOR_A_COMMIT = 3
_LINGER_SECONDS = 0.3
_COMMIT_BYTES = 32 * 2**20


_Work = PreparedBatch | Entry | Callable[[Ingest], Any]


class _Job(NamedTuple):
    work: _Work
    done: Future[Any]


class Writer:
    def __init__(self, ingest: Ingest, recover: Callable[[], None], check: Callable[[], None]) -> None:
        """`recover` makes the database usable again, if need be, before the first job after a failure.

        `check` runs before every job, and raises if the database must be left alone.
        """
        self.changes = 0
        """Rises after every commit that a reader could notice, unless it counts among the `minor_changes`."""
        self.minor_changes = 0
        """Commits that only made large traces longer."""
        self._ingest = ingest
        self._recover = recover
        self._check = check
        self._has_failed = False
        self._jobs: deque[_Job] = deque()
        self._wakeup = threading.Condition()
        self._is_closing = False
        self._preparing = 0
        self._thread = threading.Thread(target=self._work, name="turnscope-writer", daemon=True)
        self._thread.start()

    def write(self, prepare: Callable[[], PreparedBatch]) -> tuple[PreparedBatch, Added]:
        """Prepare a batch on the calling thread, and return once it is on disk."""
        with self._wakeup:
            self._preparing += 1
        try:
            batch = prepare()
            written = self._submit(batch) if batch.trace_ids else None
        finally:
            with self._wakeup:
                self._preparing -= 1
                self._wakeup.notify()
        return batch, written.result() if written else Added()

    def accept(self, entry: Entry) -> None:
        """Return once a small request is on disk, in the inbox."""
        self._submit(entry).result()

    def run(self, task: Callable[[Ingest], Result]) -> Result:
        """Run a task on the writer's thread, between two commits."""
        result: Result = self._submit(task).result()
        return result

    def close(self) -> None:
        """Finish what is waiting, and stop."""
        with self._wakeup:
            self._is_closing = True
            self._wakeup.notify()
        self._thread.join()

    def _submit(self, work: _Work) -> Future[Any]:
        job = _Job(work, Future())
        job.done.set_running_or_notify_cancel()
        with self._wakeup:
            if self._is_closing:
                raise UnavailableError("turnscope is shutting down")
            self._jobs.append(job)
            self._wakeup.notify()
        return job.done

    def _work(self) -> None:
        while (jobs := self._next_jobs()) or not self._is_closing or self._jobs:
            try:
                if jobs:
                    self._do(jobs)
            except Exception as error:
                # Without this thread, every request would wait for good.
                _fail(jobs, UnavailableError(f"the database could not be written: {error}"))
            del jobs  # Or an idle writer would hold on to its last requests.

    def _next_jobs(self) -> list[_Job]:
        """One task, or as many of the next requests as are of one kind and fit in a commit."""
        with self._wakeup:
            self._wakeup.wait_for(lambda: self._jobs or self._is_closing, self._ingest.inbox.seconds_left())
            if self._ingest.inbox.seconds_left() == 0:
                self._ingest.inbox.postpone()
                return [_Job(Ingest.keep_up, Future())]
            if not self._jobs:
                return []
            self._wakeup.wait_for(self._is_ready_to_commit, _LINGER_SECONDS)
            jobs, size, kind = [], 0, type(self._jobs[0].work)
            while self._jobs and type(work := self._jobs[0].work) is kind and size < _COMMIT_BYTES:
                jobs.append(self._jobs.popleft())
                size += work.size if isinstance(work, PreparedBatch | Entry) else _COMMIT_BYTES
            return jobs

    def _is_ready_to_commit(self) -> bool:
        is_task_waiting = any(not isinstance(job.work, PreparedBatch) for job in self._jobs)
        return not self._preparing or is_task_waiting or len(self._jobs) >= _ENOUGH_FOR_A_COMMIT

    def _do(self, jobs: list[_Job]) -> None:
        try:
            self._check()
            if self._has_failed:
                self._recover()
                self._has_failed = False
            results = self._results([job.work for job in jobs])
        except Exception as error:
            self._has_failed = True
            self.changes += 1  # A commit stands even if the checkpoint that it set off fails.
            if len(jobs) > 1 and (isinstance(error, MEMORY_ERRORS) or not isinstance(error, STORAGE_ERRORS)):
                for job in jobs:
                    self._do([job])
                return
            _fail(jobs, _explained(error))
        else:
            for job, result in zip(jobs, results, strict=True):
                job.done.set_result(result)

    def _results(self, work: list[Any]) -> list[Any]:
        if isinstance(work[0], Entry):
            self._ingest.accept(work)
            self._count_change([entry.request.packed for entry in work])
            return work
        if not isinstance(work[0], PreparedBatch):
            return [work[0](self._ingest)]
        added = self._ingest.write(work)
        if any(map(any, added)):
            self._count_change(work)
        return added

    def _count_change(self, requests: Sequence[Packed | PreparedBatch]) -> None:
        large = self._ingest.large_trace_ids
        if all(each.has_only_inner_spans and large.issuperset(each.trace_ids) for each in requests):
            self.minor_changes += 1
        else:
            self.changes += 1


def _fail(jobs: Sequence[_Job], error: TurnscopeError) -> None:
    for job in jobs:
        if not job.done.done():
            job.done.set_exception(error)


def _explained(error: Exception) -> TurnscopeError:
    if isinstance(error, TurnscopeError):
        return error
    explained = UnavailableError(f"the database could not be written: {error}{error_log.record(error)}")
    explained.__cause__ = error
    return explained
