"""Memory and processor time of a process and its children, from Linux's /proc."""

import os
from pathlib import Path


def family(pid: int) -> list[int]:
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [pid, *[each for child in children for each in family(child)]]


def peak_megabytes(pid: int) -> float:
    """Each process's own peak, added up. Shared libraries count each time, so this errs on the high side."""
    return sum(map(own_peak_megabytes, family(pid)))


def own_peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    fields = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in family(pid)]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")
