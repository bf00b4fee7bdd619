"""`turnscope rebuild`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from turnscope.cli import maintenance, options
from turnscope.cli.output import tell
from turnscope_reader.formatting import duration, plural

if TYPE_CHECKING:
    from turnscope_collector.store.maintenance.tasks import Task

_LOG_LINE_SECONDS = 10
_INTERRUPTED = 130


def rebuild(db: options.Database = None, url: maintenance.Url = None) -> None:
    """Derive every turn again from the spans and logs that arrived. Safe to interrupt."""
    from turnscope_collector.store.maintenance.tasks import StartRebuild

    started = time.monotonic()
    traces = derive_again(maintenance.Target(db, url), StartRebuild())
    maintenance.say(f"Derived {plural(traces, 'trace')} again in {duration((time.monotonic() - started) * 1000)}.")


def derive_again(target: maintenance.Target, start: "Task[int]") -> int:
    """`start` says which traces to derive. Returns how many there were."""
    from turnscope_collector.store.maintenance.tasks import ContinueRebuild

    def work(perform: maintenance.Perform) -> int:
        total = perform(start)
        with _progress(total) as report:
            while left := perform(ContinueRebuild()):
                report(max(total - left, 0))
        return total

    try:
        return target.session(work)
    except KeyboardInterrupt:
        tell("Stopped. Nothing is lost: the rest is derived when the database is next read.")
        raise typer.Exit(_INTERRUPTED) from None


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
            task = bar.add_task("Deriving traces", total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    due = 0.0

    def log(done: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_LINE_SECONDS
            tell(f"Deriving traces: {done:,} of {total:,}")

    if total:
        log(0)
    yield log
