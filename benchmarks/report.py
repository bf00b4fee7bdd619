"""Prints each figure as soon as it is known, as a row of a Markdown table."""

import statistics
import time
from collections.abc import Callable


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(what: str, measured: str, target: str, is_met: bool) -> None:
    row(what, measured, target, "met" if is_met else "**short**")


def duration(what: str, seconds: float, target: float) -> None:
    figure(what, spelled(seconds), spelled(target), seconds <= target)


def spelled(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], runs: int = 5) -> float:
    return statistics.median(seconds_for(work) for _ in range(runs))
