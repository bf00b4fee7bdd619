"""The options that several commands share. Each also reads a `TURNSCOPE_*` variable."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from turnscope.locations import reader_for as reader_for
from turnscope.locations import token as token
from turnscope_collector.privacy.options import Privacy


def option(flag: str, help: str, **settings: Any) -> Any:
    return typer.Option(flag, help=help, envvar="TURNSCOPE_" + flag[2:].upper().replace("-", "_"), **settings)


def place_option(flag: str, help: str) -> Any:
    """An option that names a place in the stead of `--db`."""
    return option(flag, help, metavar="URL", callback=_unless_another_was_typed)


def typed_places(context: typer.Context) -> list[str]:
    sources = {name: context.get_parameter_source(name) for name in ("db", "url", "clickhouse", "demo")}
    return [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]


def _unless_another_was_typed(context: typer.Context, parameter: typer.CallbackParam, value: str | None) -> str | None:
    """What was typed beats a variable, or `prune --db FILE` could empty the cluster in TURNSCOPE_CLICKHOUSE."""
    typed = typed_places(context)
    if len(typed) > 1:
        context.fail(f"Give --{typed[0]} or --{typed[1]}, not both.")
    return None if typed and parameter.name not in typed else value


Database = Annotated[
    Path | None,
    option(
        "--db", "The database file.", is_eager=True, dir_okay=False, metavar="FILE", show_default="in your data folder"
    ),
]
Url = Annotated[
    str | None,
    place_option("--url", "Read from the receiver at this address, with the token in TURNSCOPE_TOKEN."),
]
ClickHouse = Annotated[str | None, place_option("--clickhouse", "Read from this ClickHouse database.")]
Demo = Annotated[bool, typer.Option("--demo", help="Use the samples, in a throwaway database.", is_eager=True)]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write this file.", envvar="TURNSCOPE_OUTPUT", dir_okay=False, metavar="FILE"),
]
Redact = Annotated[
    list[str] | None,
    option("--redact", "Mask what this regular expression matches. Repeatable.", metavar="REGEX"),
]
RedactSecrets = Annotated[bool, option("--redact-secrets", "Mask API keys, tokens and private keys.")]
NoContent = Annotated[bool, option("--no-content", "Keep structure and usage only, and nothing that was said.")]


def privacy(redact: list[str] | None, redact_secrets: bool, no_content: bool) -> Privacy:
    return Privacy(patterns(redact), redact_secrets, no_content)


def patterns(redact: list[str] | None) -> list[str]:
    """The variable holds a pattern on each line. Typer would cut it at every space."""
    variable = os.environ.get("TURNSCOPE_REDACT", "")
    return list(filter(str.strip, variable.splitlines())) if redact == variable.split() else redact or []
