"""The viewer, driven through a real terminal: a time runs until the text is on the screen."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.server import TURNSCOPE

_PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, descriptor: int, pid: int) -> None:
        self._descriptor = descriptor
        self.pid = pid

    def seconds_until(self, text: str, keys: str = "") -> float:
        """Press the keys, and wait for the text to be drawn."""
        return self.seconds_until_each([text], keys)[0]

    def seconds_until_each(self, texts: Sequence[str], keys: str = "") -> list[float]:
        """It waits for the last. One before it that was never drawn counts as drawn with that."""
        started, drawn, times = time.perf_counter(), b"", dict[str, float]()
        os.write(self._descriptor, keys.encode())
        while texts[-1] not in times:
            if not (more := self._read(_PATIENCE_SECONDS)):
                raise TimeoutError(f"the viewer never showed {texts[-1]!r}")
            drawn = drawn[-max(map(len, texts)) * 4 :] + more
            times = {text: time.perf_counter() - started for text in texts if text.encode() in drawn} | times
        return [times.get(text, times[texts[-1]]) for text in texts]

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
