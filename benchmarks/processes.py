"""Memory and processor time of a process and its children, from Linux's /proc."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SAMPLE_SECONDS = 0.1


def family(pid: int) -> list[int]:
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [pid, *[each for child in children for each in family(child)]]


def peak_megabytes(pid: int) -> float:
    """Each process's own peak, added up. Shared libraries count each time, so this errs on the high side."""
    return sum(map(own_peak_megabytes, family(pid)))


@contextmanager
def sampling_megabytes(pid: int) -> Iterator[list[float]]:
    """The proportional set size of them all, which counts a shared page once. Linux keeps no peak of it."""
    samples, stop = [], threading.Event()

    def sample() -> None:
        while not stop.wait(_SAMPLE_SECONDS):
            with suppress(OSError):
                samples.append(sum([_megabytes(each, "smaps_rollup", "Pss:") for each in family(pid)]))

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def own_peak_megabytes(pid: int) -> float:
    return _megabytes(pid, "status", "VmHWM:")


def _megabytes(pid: int, file: str, name: str) -> float:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    fields = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in family(pid)]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")
