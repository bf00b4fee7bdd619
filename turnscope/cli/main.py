"""Puts the commands together."""

import sys

import typer

from turnscope.cli.output import tell
from turnscope.cli.serve import serve
from turnscope.cli.sql import sql
from turnscope.cli.start import start
from turnscope.cli.view import view
from turnscope_schemas.errors import TurnscopeError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(start)
app.command()(serve)
app.command()(view)
app.command()(sql)


def main() -> None:
    try:
        app(prog_name="turnscope")
    except (TurnscopeError, OSError) as error:
        tell(f"turnscope: {error}")
        sys.exit(1)
