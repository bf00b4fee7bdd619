"""`turnscope cluster`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from turnscope.cli import options
from turnscope.cli.output import tell
from turnscope.locations import default_database
from turnscope_schemas.errors import DatabaseError

if TYPE_CHECKING:
    from turnscope_collector.store.store import Store

cluster = typer.Typer(help="Set up and fill a ClickHouse database.", no_args_is_help=True, rich_markup_mode=None)

Target = Annotated[
    str, options.option("--clickhouse", "The database, as in http://localhost:8123/turnscope.", metavar="URL")
]


@cluster.command()
def init(
    clickhouse: Target,
    name: Annotated[
        str | None, options.option("--cluster", "Spread the tables over the cluster of this name.", metavar="NAME")
    ] = None,
    nodes: Annotated[
        list[str] | None,
        options.option("--node", "Another node, if the cluster has no Keeper. Repeat it for each.", metavar="URL"),
    ] = None,
) -> None:
    """Create the tables and views, or bring them up to date."""
    from turnscope_collector.clickhouse.schema import initialise

    layout = initialise(clickhouse, name, nodes or ())
    copies = ", replicated" if layout.is_replicated else ""
    tell(f"The schema is up to date on {f'the cluster {layout.cluster}{copies}' if layout.cluster else 'one node'}.")


@cluster.command()
def ship(clickhouse: Target, db: options.Database = None) -> None:
    """Copy all of a local database to ClickHouse. It is safe to run again."""
    from turnscope_collector.clickhouse.shipping import ship_whole

    def report(done: int, total: int) -> None:
        if done < total:
            tell(f"{done:,} of {total:,} traces")

    tell(f"Shipped {_alone_with(db, lambda store: ship_whole(store, clickhouse, report)):,} traces.")


@cluster.command()
def detach(db: options.Database = None) -> None:
    """Stop keeping a local database's changes for ClickHouse, so that retention can drop them."""
    from turnscope_collector.store import outbox

    waiting = _alone_with(db, lambda store: store.run(outbox.detach))
    tell(f"Detached, with {waiting:,} traces not shipped." if waiting else "Detached.")


def _alone_with(database: Path | None, task: "Callable[[Store], int]") -> int:
    from turnscope_collector.access.by_path import run_on_database
    from turnscope_collector.store.store import Store

    path = database or default_database()
    if not path.is_file():
        raise DatabaseError(f"there is no database at {path}")

    def as_owner(path: Path) -> int:
        with closing(Store(path)) as store:
            return task(store)

    def refuse(_owner: object) -> NoReturn:
        raise DatabaseError(f"a receiver is using {path}; stop it first (one started with --clickhouse ships it all)")

    return run_on_database(path, as_owner, refuse)
