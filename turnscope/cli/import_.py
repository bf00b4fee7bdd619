"""`turnscope import`."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, tell
from turnscope.locations import default_database
from turnscope_collector.privacy.options import Privacy
from turnscope_reader.formatting import plural
from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    from turnscope_collector.importing.job import Import

_SECONDS_BETWEEN_LINES = 5
_MOST_MODELS = 5


def import_(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files or folders, or - for standard input.", metavar="[FILE...]", readable=False),
    ] = None,
    assistants: Annotated[
        bool, typer.Option("--assistants", help="Read the sessions of Claude Code, Codex and Gemini CLI.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep reading the assistants' session files as they grow, until Ctrl-C.")
    ] = False,
    db: options.Database = None,
    redact: options.Redact = None,
    redact_secrets: options.RedactSecrets = False,
    no_content: options.NoContent = False,
) -> None:
    """Add files of traces, of chat messages or of coding assistants' sessions to the database.

    What is there already is not added twice. The exit code is 1 if anything could not be read.
    """
    from turnscope_collector.importing.sources import assistant_homes

    if not (files or assistants or watch):
        context.fail("Name a FILE or a folder, or give --assistants.")
    database, privacy = db or default_database(), options.privacy(redact, redact_secrets, no_content)
    files = files or []
    homes = assistant_homes() if assistants or not files else []
    is_whole = import_files(files, database, privacy, homes, may_be_empty=watch)
    if watch:
        _watch([*files, *homes], database, privacy)
    elif not is_whole:
        raise typer.Exit(1)


def import_files(
    files: list[Path], database: Path, privacy: Privacy, homes: Sequence[Path] = (), *, may_be_empty: bool = False
) -> bool:
    """Says how it went. False if anything could not be read."""
    from turnscope_collector.importing.formats.registry import OTHER_KIND
    from turnscope_collector.importing.job import Import
    from turnscope_collector.importing.sessions.cursors import Cursors
    from turnscope_collector.importing.sources import find_sources

    sources = find_sources([*files, *filter(Path.is_dir, homes)], Cursors(database))
    with _progress(sum(source.size for source in sources)) as on_progress:
        job = Import(sources, database, privacy, on_progress)
        job.run()
    complaints = _complaints(job)
    if not (complaints or may_be_empty) and all(source.is_other_kind for source in sources):
        expected = OTHER_KIND if files else "no session of Claude Code, Codex or Gemini CLI is there"
        complaints = [f"found nothing to import in {', '.join(map(str, [*files, *homes]))}: {expected}"]
    _report(job, complaints)
    if job.new_logs and any(source.is_session for source in sources):
        _tell_unpriced(database)
    return not complaints


def _watch(paths: list[Path], database: Path, privacy: Privacy) -> None:
    from turnscope_collector.importing.watching import Watch, watching

    def report(outcome: "Import | TurnscopeError") -> None:
        if isinstance(outcome, TurnscopeError):
            tell(f"turnscope: {outcome}")
        elif (complaints := _complaints(outcome)) or outcome.new_logs:
            _report(outcome, complaints)

    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with watching(Watch(paths, database, privacy), report):
        tell(f"Watching {', '.join(map(str, paths))}. Ctrl-C stops.")
        while not stopped.wait(0.5):
            pass


def _tell_unpriced(database: Path) -> None:
    """Session files hold tokens and no prices, and assistants use the newest models."""
    query = (
        "SELECT DISTINCT model FROM llm_calls WHERE cost_usd IS NULL AND input_tokens > 0 AND model <> '' ORDER BY 1"
    )
    if models := options.reader_for(database, None).sql(query)[0].to_pylist():
        listed = one_line(", ".join(models[:_MOST_MODELS]))
        tell(f"No price is known for {listed}. `turnscope prices set MODEL --input USD --output USD` gives one.")


def _complaints(job: "Import") -> list[str]:
    return [complaint for source in job.sources for complaint in source.complaints()]


def _report(job: "Import", complaints: list[str]) -> None:
    for warning in job.warnings:
        tell(f"Warning: {warning}")
    for complaint in complaints:
        tell(f"turnscope: {complaint}")
    emit(f"{_summary(job)}\n".encode())


def _summary(job: "Import") -> str:
    files = sum(source.sound_entries + source.partial_entries > 0 or source.is_session for source in job.sources)
    summary = f"Imported {_what_is_new(job)} from {plural(files, 'file')}."
    if skipped := sum(source.is_other_kind and not source.is_named for source in job.sources):
        summary += f" Skipped {plural(skipped, 'file')} of another kind."
    return summary


def _what_is_new(job: "Import") -> str:
    if any(source.is_session for source in job.sources) and not job.new_spans:
        return plural(job.new_logs, "new row")
    logs = f" and {plural(job.new_logs, 'new log record')}" if job.new_logs else ""
    return plural(job.new_spans, "new span") + logs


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
            yield lambda job: bar.update(
                task, completed=_bytes_read(job), description=f"Importing: {_what_is_new(job)}"
            )
        return
    told_at = time.monotonic()

    def tell_now_and_then(job: "Import") -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _SECONDS_BETWEEN_LINES:
            told_at = time.monotonic()
            share = f", {_bytes_read(job) / total_bytes:.0%} read" if total_bytes else ""
            tell(f"Importing: {_what_is_new(job)}{share}")

    yield tell_now_and_then
