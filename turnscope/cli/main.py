"""Puts the commands together."""

import sys

import typer

from turnscope.cli.backup import backup
from turnscope.cli.bugs import report_bug
from turnscope.cli.cluster import cluster
from turnscope.cli.compare import compare
from turnscope.cli.delete import delete
from turnscope.cli.export import export
from turnscope.cli.findings import findings
from turnscope.cli.import_ import import_
from turnscope.cli.list_ import list_
from turnscope.cli.mark import mark
from turnscope.cli.mcp import mcp
from turnscope.cli.output import buffer_stdout, tell
from turnscope.cli.prices import prices
from turnscope.cli.prune import prune
from turnscope.cli.rebuild import rebuild
from turnscope.cli.replay import replay
from turnscope.cli.search import search
from turnscope.cli.serve import serve
from turnscope.cli.show import show
from turnscope.cli.sql import sql
from turnscope.cli.start import start
from turnscope.cli.status import status
from turnscope.cli.view import view
from turnscope_schemas.errors import TurnscopeError

app = typer.Typer(
    rich_markup_mode=None, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.callback(invoke_without_command=True)(start)
for command in (
    serve,
    view,
    list_,
    search,
    show,
    mark,
    findings,
    compare,
    replay,
    sql,
    mcp,
    status,
    delete,
    prune,
    backup,
    rebuild,
    import_,
):
    app.command(command.__name__.removesuffix("_"))(command)
app.add_typer(export, name="export")
app.add_typer(prices, name="prices")
app.add_typer(cluster, name="cluster")


def main() -> None:
    buffer_stdout()
    try:
        app(prog_name="turnscope")
    except (TurnscopeError, OSError) as error:
        tell(f"turnscope: {error}")
        sys.exit(1)
    except Exception as error:
        report_bug(error)
        sys.exit(1)
