"""`turnscope view`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from turnscope.cli import options
from turnscope.cli.bugs import log_bug
from turnscope.cli.import_ import import_files
from turnscope.cli.output import has_terminal, tell
from turnscope_collector.privacy.options import NO_PRIVACY
from turnscope_schemas.errors import StartupError
from turnscope_schemas.reader import Reader


def view(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Files or folders that `import` reads, or a database.", metavar="[FILE...]", readable=False
        ),
    ] = None,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Browse conversations, with no receiver.

    Files are read into a throwaway database, and yours is left alone.
    """
    if files and (typed := options.typed_places(context)):
        context.fail(f"Give a FILE or --{typed[0]}, not both.")
    if files and len(files) == 1 and files[0].suffix.lower() == ".duckdb":
        db, files, url, clickhouse = files[0], None, None, None
    with _imported(files) if files else nullcontext(options.reader_for(db, url, clickhouse, demo)) as reader:
        # A wrong path or address is better said in a line than on a screen.
        reader.sql("SELECT 1")
        if not has_terminal():
            raise StartupError("the viewer needs a terminal; `turnscope sql` works without one")
        run_viewer(reader)


@contextmanager
def _imported(files: list[Path]) -> Iterator[Reader]:
    """What could not be read is told before the viewer opens, and is still on the screen when it closes."""
    from turnscope.samples import throwaway_database
    from turnscope_collector.access.local import StoreReader
    from turnscope_collector.store.store import Store

    with throwaway_database() as path:
        is_whole = import_files(files, path, NO_PRIVACY)
        with closing(Store(path)) as store:
            reader = StoreReader(store)
            if not (is_whole or reader.sql("SELECT 1 FROM turns LIMIT 1").num_rows):
                raise typer.Exit(1)
            yield reader


def run_viewer(reader: Reader) -> None:
    from turnscope_viewer.app import TurnscopeApp

    app = TurnscopeApp(reader, _open_samples, _write)
    try:
        app.run()
    finally:
        app.own_marker.flush()
    if app.crash:
        tell(f"For a bug report, see {log_bug(app.crash)}")
        raise SystemExit(1)


def _open_samples() -> AbstractContextManager[Reader]:
    from turnscope.samples import open_samples

    return open_samples()


def _write(reader: Reader, request: bytes) -> str | None:
    from turnscope_collector.importing.writing import write_otlp

    return write_otlp(reader, request)
