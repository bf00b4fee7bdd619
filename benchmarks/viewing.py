"""The viewer, driven through a real terminal: a time runs until the text is on the screen."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.server import TURNSCOPE

_PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, descriptor: int, pid: int) -> None:
        self._descriptor = descriptor
        self.pid = pid

    def seconds_until(self, text: str, keys: str = "") -> float:
        """Press the keys, and wait for the text to be drawn."""
        started, drawn = time.perf_counter(), b""
        os.write(self._descriptor, keys.encode())
        while text.encode() not in drawn:
            if not (more := self._read(_PATIENCE_SECONDS)):
                raise TimeoutError(f"the viewer never showed {text!r}")
            drawn = drawn[-len(text) * 4 :] + more
        return time.perf_counter() - started

    def rest(self, seconds: float, keys: str = "") -> None:
        os.write(self._descriptor, keys.encode())
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def _read(self, timeout: float) -> bytes:
        return os.read(self._descriptor, 2**16) if select.select([self._descriptor], [], [], timeout)[0] else b""


@contextmanager
def terminal(*arguments: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 45, 140, 0, 0))
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "140", "LINES": "45"}
    with subprocess.Popen(
        [*TURNSCOPE, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as viewer:
        try:
            yield Terminal(ours, viewer.pid)
        finally:
            viewer.kill()
            os.close(ours)
            os.close(theirs)
