"""`turnscope view`."""

from contextlib import AbstractContextManager

from turnscope.cli import options
from turnscope.cli.bugs import log_bug
from turnscope.cli.output import has_terminal, tell
from turnscope_schemas.errors import StartupError
from turnscope_schemas.reader import Reader


def view(db: options.Database = None, url: options.Url = None, clickhouse: options.ClickHouse = None) -> None:
    """Browse conversations, with no receiver."""
    reader = options.reader_for(db, url, clickhouse)
    # A wrong path or address is better said in a line than on a screen.
    reader.sql("SELECT 1")
    if not has_terminal():
        raise StartupError("the viewer needs a terminal; `turnscope sql` works without one")
    run_viewer(reader)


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
