"""`turnscope prune`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from turnscope.cli import maintenance, options
from turnscope.cli.output import tell
from turnscope_reader.formatting import local_time, size
from turnscope_schemas.errors import InvalidInputError

if TYPE_CHECKING:
    from turnscope_collector.store.maintenance.tasks import Pruned


def prune(
    older_than: Annotated[
        str | None,
        options.option("--older-than", "Delete what ended longer ago than this, such as 30d or 12h.", metavar="AGE"),
    ] = None,
    purge: Annotated[
        bool, options.option("--purge", "Rewrite the file without its deleted bytes. No receiver may be running.")
    ] = False,
    dry_run: Annotated[bool, options.option("--dry-run", "Say what would go, and change nothing.")] = False,
    yes: maintenance.Yes = False,
    db: options.Database = None,
    url: maintenance.Url = None,
    clickhouse: maintenance.ClickHouse = None,
) -> None:
    """Delete old conversations, whole, and other old spans and logs."""
    from turnscope_collector.store.maintenance.tasks import Prune, Pruned
    from turnscope_schemas.quantities import ago, parse_duration

    if older_than is None and not purge:
        raise InvalidInputError("say what should go: --older-than 30d, for example, or --purge")
    if purge and (url or clickhouse):
        raise InvalidInputError("--purge rewrites a file on this machine, so it cannot go with --url or --clickhouse")
    before = None if older_than is None else ago(parse_duration(older_than))
    if before and clickhouse and not url:
        from turnscope_collector.clickhouse import maintenance as clickhouse_maintenance

        _prune(
            lambda dry: Pruned(clickhouse_maintenance.prune(clickhouse, before, dry)),
            "ClickHouse",
            before,
            dry_run,
            yes,
        )
        return
    target = maintenance.Target(db, url)
    if purge and not dry_run:
        _without_receiver(target.path, lambda path: None)
    if before:
        _prune(lambda dry: target.perform(Prune(before, dry)), str(target), before, dry_run, yes)
    if purge and dry_run:
        maintenance.say(f"Would rewrite {target} without its deleted bytes, and remove what upgrades have kept.")
    elif purge:
        _without_receiver(target.path, _purge)
    elif not dry_run:
        target.warn_of_originals()


def _prune(remove: Callable[[bool], "Pruned"], place: str, before: datetime, dry_run: bool, yes: bool) -> None:
    from turnscope_collector.store.maintenance.tasks import Counts

    old = f"ended before {local_time(before)}"
    pruned = remove(dry_run or not yes)
    if not (dry_run or yes or pruned.counts == Counts()):
        maintenance.confirm(f"Delete {maintenance.describe(pruned.counts)} that {old} from {place} for good?", yes)
        pruned = remove(False)
    if pruned.counts == Counts():
        maintenance.say(f"Nothing to delete that {old}.")
    else:
        maintenance.say(f"{'Would delete' if dry_run else 'Deleted'} {maintenance.describe(pruned.counts)} that {old}.")
    if pruned.unshipped:
        tell(f"Old conversations or traces that stay until they are shipped to ClickHouse: {pruned.unshipped:,}.")
    if pruned.marked:
        tell(f"Old conversations that stay because they have a mark: {pruned.marked:,}.")
    if pruned.continued_turns:
        tell(f"Old turns that stay because their conversation has gone on: {pruned.continued_turns:,}.")


def _purge(path: Path) -> None:
    from turnscope_collector.store.maintenance import backup

    was = path.stat().st_size
    for original in backup.purge(path):
        maintenance.say(f"Removed {original}, which an upgrade had kept.")
    maintenance.say(f"Rewrote {path} without its deleted bytes: it was {size(was)} and is {size(path.stat().st_size)}.")


def _without_receiver(path: Path, work: Callable[[Path], None]) -> None:
    from turnscope_collector.access.by_path import run_on_database
    from turnscope_collector.access.remote import RemoteReader

    def refuse(remote: RemoteReader) -> NoReturn:
        remote.revision()  # A receiver that has died is no obstacle.
        raise InvalidInputError(f"--purge replaces the file, so stop the receiver on {remote.url} first")

    run_on_database(path, work, refuse)
