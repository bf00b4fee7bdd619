"""Prepares large requests in other processes, which puts every core to work and leaves this one free to write and draw.

multiprocessing does not fit: it imports the user's main module again, and its workers outlive a parent that is killed.
These end as soon as their pipe closes.
"""

import faulthandler
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from turnscope_collector import error_log
from turnscope_collector.decode.records import Batch
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.ingest.inbox import Entry
from turnscope_collector.store.ingest.packed import pack
from turnscope_collector.store.rules import Rules
from turnscope_schemas.errors import TooLargeError, TurnscopeError, UnavailableError

Decode = Callable[[], Iterable[Batch]]

# A smaller request is prepared in a few milliseconds, so an agent at work on a laptop never starts a worker.
LARGE_BYTES = 256 * 2**10
# A process seldom gives back the memory that a request of this size took, so its worker is replaced.
_HUGE_BYTES = 16 * 2**20
# An empty span takes two bytes on the wire, so a request's size does not bound the memory that it takes.
_WORKER_MIB = 640
_MOST_WORKERS = 3
_PIPE_BYTES = 2**20
# Arrow imports numpy if it can, which costs a third of the start, and memory for a thread on every core.
_START = f"import sys; sys.modules['numpy'] = None; from {__name__} import serve; serve()"


class Workers:
    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._free_slots = threading.Semaphore(min(os.cpu_count() or 1, _MOST_WORKERS))
        # Threads that prepare at once only take turns at the GIL, and keep it from the writer.
        self._in_process = threading.Lock()

    def inbox_entry(self, decode: Decode, rules: Rules) -> Entry:
        with self._in_process:
            return Entry.of(pack(decode(), rules))

    def prepare(self, decode: Decode, size: int, rules: Rules) -> PreparedBatch:
        if size < LARGE_BYTES:
            with self._in_process:
                return PreparedBatch.of(decode(), rules)
        with self._free_slots:
            worker, outcome = self._prepare_in_worker(decode, rules)
            if size < _HUGE_BYTES and not isinstance(outcome, TooLargeError):
                self._idle.append(worker)
            else:
                worker.stop()
        if isinstance(outcome, TurnscopeError):
            raise outcome
        return outcome

    def _prepare_in_worker(self, decode: Decode, rules: Rules) -> tuple["_Worker", PreparedBatch | TurnscopeError]:
        """An idle worker may have been killed meanwhile, so a failure there is tried again in a new one."""
        try:
            worker = self._idle.pop()
            return worker, worker.prepare(decode, rules)
        except (IndexError, UnavailableError):
            worker = _Worker()
            return worker, worker.prepare(decode, rules)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, error_log.current_path() or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Arrow's own allocator holds on to 60 MB that it has finished with.
            env={**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"},
            pipesize=_PIPE_BYTES,
            # Out of reach of Ctrl-C, so that requests in flight can finish.
            start_new_session=True,
        )
        self._requests, self._replies = cast(tuple[IO[bytes], IO[bytes]], (self._process.stdin, self._process.stdout))
        self._stderr_tail: deque[bytes] = deque(maxlen=200)
        lines = iter(partial(cast(IO[bytes], self._process.stderr).readline, 1000), b"")
        self._stderr_reader = threading.Thread(target=self._stderr_tail.extend, args=[lines], daemon=True)
        self._stderr_reader.start()

    def prepare(self, decode: Decode, rules: Rules) -> PreparedBatch | TurnscopeError:
        try:
            _send((decode, rules), self._requests)
            return cast(PreparedBatch | TurnscopeError, pickle.load(self._replies))
        except (OSError, EOFError, pickle.PickleError):
            self.stop()
            stderr = b"".join(self._stderr_tail).decode(errors="replace")
            see_log = error_log.record_crash(self._process.returncode, stderr)
            raise UnavailableError(
                f"the process that was preparing this request ended; memory may be short{see_log}"
            ) from None

    def stop(self) -> None:
        self._process.kill()
        self._stderr_reader.join()
        with suppress(OSError), self._process:
            pass


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _outcome(decode: Decode, rules: Rules) -> PreparedBatch | TurnscopeError:
    try:
        return PreparedBatch.of(decode(), rules)
    except TurnscopeError as error:
        return error
    except MemoryError:
        return TooLargeError(f"a request can take {_WORKER_MIB} MiB of memory to decode; export smaller batches")
    except Exception as error:
        see_log = error_log.record(error)
        return UnavailableError(f"turnscope could not prepare this request: {type(error).__name__}: {error}{see_log}")


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        # It fails if a lower limit is already in force.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_WORKER_MIB * 2**20,) * 2)


def serve() -> None:
    """A worker's whole life."""
    faulthandler.enable()
    _limit_memory()
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    log = error_log.writing_to(Path(sys.argv[1])) if sys.argv[1] else nullcontext()
    # With PYTHONUNBUFFERED, `sys.stdout` would lose the rest of a write that a signal cut short.
    with log, open(0, "rb") as requests, open(1, "wb") as replies:
        while requests.peek(1):
            _send(_outcome(*pickle.load(requests)), replies)
