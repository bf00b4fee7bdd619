"""Puts the commands together."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from turnscope.cli.output import tell
from turnscope.cli.serve import serve
from turnscope.cli.sql import sql
from turnscope.cli.start import start
from turnscope.cli.view import view
from turnscope_schemas.errors import TurnscopeError

app = typer.Typer(
    add_completion=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(start)
app.command()(serve)
app.command()(view)
app.command()(sql)
for _name in "list show search export import mcp status delete prune backup rebuild cluster".split():
    _module = f"turnscope.cli.{_name}_" if _name in ("list", "import") else f"turnscope.cli.{_name}"
    if find_spec(_module):
        _command = getattr(import_module(_module), _module.rpartition(".")[2])
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def main() -> None:
    try:
        app(prog_name="turnscope")
    except (TurnscopeError, OSError) as error:
        tell(f"turnscope: {error}")
        sys.exit(1)
