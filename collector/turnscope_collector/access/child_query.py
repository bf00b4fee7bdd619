"""Runs one query in a child process, for a database that must be written before it can be read.

Writing needs a private umask, and a umask belongs to a whole process. A program that calls `connect()` keeps its own.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

import pyarrow as pa

from turnscope_collector.access.cancelling import interrupting
from turnscope_schemas.errors import TurnscopeError, UnavailableError

_SECONDS_TO_STOP = 5


def query_in_child(query: Callable[[threading.Event], pa.Table], cancel: threading.Event | None) -> pa.Table:
    """`query` must pickle. The child stops when its input closes, so also if this process is killed."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        requests, replies = cast(tuple[IO[bytes], IO[bytes]], (child.stdin, child.stdout))
        try:
            pickle.dump(query, requests)
            requests.flush()
            with interrupting(cancel, requests.close):
                outcome: pa.Table | TurnscopeError = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise UnavailableError("the process that was bringing the database up to date ended early") from None
    if isinstance(outcome, TurnscopeError):
        raise outcome
    return outcome


def _stop_when_input_closes(cancel: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    cancel.set()
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


def _main() -> None:
    query = pickle.load(sys.stdin.buffer)
    cancel = threading.Event()
    threading.Thread(target=_stop_when_input_closes, args=[cancel], daemon=True).start()
    try:
        outcome = query(cancel)
    except TurnscopeError as error:
        outcome = error
    with suppress(BrokenPipeError), open(1, "wb") as replies:
        pickle.dump(outcome, replies, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _main()
