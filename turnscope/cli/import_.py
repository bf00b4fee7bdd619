"""`turnscope import`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, tell
from turnscope.locations import default_database
from turnscope_collector.privacy.options import Privacy

if TYPE_CHECKING:
    from turnscope_collector.importing.job import Import

_SECONDS_BETWEEN_LINES = 5


def import_(
    files: Annotated[
        list[Path],
        typer.Argument(help="Files or folders, or - for standard input.", metavar="FILE...", readable=False),
    ],
    db: options.Database = None,
    redact: options.Redact = None,
    redact_secrets: options.RedactSecrets = False,
    no_content: options.NoContent = False,
) -> None:
    """Add files of traces or of chat messages to the database.

    What is there already is not added twice. The exit code is 1 if anything could not be read.
    """
    from turnscope_collector.importing.formats.registry import OTHER_KIND
    from turnscope_collector.importing.job import Import
    from turnscope_collector.importing.sources import find_sources

    privacy = Privacy(options.patterns(redact), redact_secrets, no_content)
    sources = find_sources(files)
    with _progress(sum(source.size for source in sources)) as on_progress:
        job = Import(sources, db or default_database(), privacy, on_progress)
        job.run()
    for warning in job.warnings:
        tell(f"Warning: {warning}")
    complaints = [complaint for source in sources for complaint in source.complaints()]
    if not complaints and all(source.is_other_kind for source in sources):
        complaints = [f"found nothing to import in {', '.join(map(str, files))}: {OTHER_KIND}"]
    for complaint in complaints:
        tell(f"turnscope: {complaint}")
    emit(f"{_summary(job)}\n".encode())
    if complaints:
        raise typer.Exit(1)


def _summary(job: "Import") -> str:
    files = sum(source.sound_entries > 0 for source in job.sources)
    summary = f"Imported {_news(job)} from {_counted(files, 'file')}."
    if skipped := sum(source.is_other_kind and not source.is_named for source in job.sources):
        summary += f" Skipped {_counted(skipped, 'file')} of another kind."
    return summary


def _news(job: "Import") -> str:
    logs = f" and {_counted(job.new_logs, 'new log record')}" if job.new_logs else ""
    return _counted(job.new_spans, "new span") + logs


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _bytes_read(job: "Import") -> int:
    return sum(source.position for source in job.sources)


@contextmanager
def _progress(total_bytes: int) -> Iterator[Callable[["Import"], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Importing", total=total_bytes or None)
            yield lambda job: bar.update(task, completed=_bytes_read(job), description=f"Importing: {_news(job)}")
        return
    told_at = time.monotonic()

    def tell_now_and_then(job: "Import") -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _SECONDS_BETWEEN_LINES:
            told_at = time.monotonic()
            share = f", {_bytes_read(job) / total_bytes:.0%} read" if total_bytes else ""
            tell(f"Importing: {_news(job)}{share}")

    yield tell_now_and_then
