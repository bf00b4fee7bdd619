"""`turnscope findings`."""

from pathlib import Path
from typing import Annotated

import typer

from turnscope.cli import maintenance, options
from turnscope.cli.list_ import AsFormat, ListFormat
from turnscope.cli.output import emit, tell
from turnscope.cli.reading import exit_codes, print_lines
from turnscope_reader import tabular
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.findings import KINDS
from turnscope_schemas.text import one_line


def findings(
    filter: Annotated[
        list[str] | None, typer.Argument(help="Filters, such as agent:support finding:loop since:2h.")
    ] = None,
    off: Annotated[
        list[str] | None, typer.Option("--off", help="Hide this kind from now on. Repeatable.", metavar="KIND")
    ] = None,
    on: Annotated[list[str] | None, typer.Option("--on", help="Show this kind again.", metavar="KIND")] = None,
    format: AsFormat = ListFormat.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Say what went wrong or was wasted, by cause, the dearest first."""
    if off or on:
        if clickhouse:
            raise InvalidInputError("a kind cannot be switched off in ClickHouse; the filter -finding:KIND hides it")
        _switch(db, url, off or [], on or [])
        return
    import pyarrow as pa

    from turnscope_reader.queries.filters import parse_filter
    from turnscope_reader.queries.findings import MOST_CAUSES, Cause, causes
    from turnscope_reader.terminal.findings import cause_lines

    with exit_codes():
        found = causes(
            options.reader_for(db, url, clickhouse, demo), parse_filter(" ".join(filter or [])), MOST_CAUSES + 1
        )
    shown = found[:MOST_CAUSES]
    if format is not ListFormat.TABLE:
        table = pa.table({name: [getattr(each, name) for each in shown] for name in Cause._fields})
        emit(tabular.formatted(table, tabular.Format(format)))
    else:
        print_lines(cause_lines(shown))
    if not found:
        tell("Nothing was found in the turns that pass that filter." if filter else "Nothing was found.")
    elif len(found) > len(shown):
        tell(f"These are the first {MOST_CAUSES} causes; the `findings` view has them all.")


def _switch(db: Path | None, url: str | None, off: list[str], on: list[str]) -> None:
    from turnscope_collector.store.maintenance.tasks import SwitchFindings

    off, on = ([kind.lower().replace("-", "_") for kind in kinds] for kinds in (off, on))
    if unknown := [kind for kind in (*off, *on) if kind not in KINDS]:
        raise typer.BadParameter(f"there is no kind {one_line(unknown[0])}; the kinds are {', '.join(KINDS)}")
    hidden = maintenance.Target(db, url).perform(SwitchFindings(off, on))
    maintenance.say(f"Switched off: {', '.join(hidden)}." if hidden else "Every kind is switched on.")
