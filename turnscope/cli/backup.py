"""`turnscope backup`."""

from pathlib import Path
from typing import Annotated

import typer

from turnscope.cli import maintenance, options
from turnscope_reader.formatting import size
from turnscope_schemas.errors import InvalidInputError


def backup(
    file: Annotated[Path, typer.Argument(help="The copy to write. It opens with --db.", dir_okay=False)],
    yes: Annotated[bool, options.option("--yes", "Replace the file without asking.")] = False,
    db: options.Database = None,
) -> None:
    """Write a consistent, compact copy of the database, even while a receiver runs."""
    from turnscope_collector.store.maintenance.backup import back_up
    from turnscope_collector.store.maintenance.tasks import Snapshot

    source, destination = maintenance.Target(db), file.expanduser().resolve()
    if destination in [Path(f"{source.path}{suffix}") for suffix in ("", ".wal", ".lock", ".owner")]:
        raise InvalidInputError(f"{file} is part of the database itself; name another file for the copy")
    if any(Path(f"{destination}{suffix}").exists() for suffix in (".wal", ".owner")):
        raise InvalidInputError(f"{file} is a database that is open, or was not closed; name another file for the copy")
    if destination.exists():
        if not destination.is_file():
            raise InvalidInputError(f"{file} is not an ordinary file; name a file for the copy")
        maintenance.confirm(f"Replace {destination}?", yes)
    back_up(destination, lambda folder: source.perform(Snapshot(str(folder))))
    maintenance.say(f"Copied {source} to {destination} ({size(destination.stat().st_size)}).")
