"""What the maintenance commands share."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar

import typer

from turnscope.cli import options
from turnscope.cli.output import emit, tell
from turnscope.locations import default_database
from turnscope_reader.formatting import plural
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.text import one_line, printable

if TYPE_CHECKING:
    from turnscope_collector.access.remote import RemoteReader
    from turnscope_collector.store.maintenance.tasks import Counts, Task

Result = TypeVar("Result")

Yes = Annotated[bool, options.option("--yes", "Go ahead without asking.")]
Url = Annotated[
    str | None,
    options.place_option("--url", "Act on the receiver at this address, with the token in TURNSCOPE_TOKEN."),
]
ClickHouse = Annotated[
    str | None, options.place_option("--clickhouse", "Act on this ClickHouse database, not on a local one.")
]


class Perform(Protocol):
    def __call__(self, task: "Task[Result]", /) -> Result: ...


class Target:
    """The database that a command was pointed at, whoever has it open."""

    def __init__(self, database: Path | None, url: str | None = None, *, may_be_new: bool = False) -> None:
        from turnscope_collector.access.by_path import require_database

        self.path = (database or default_database()).expanduser().resolve()
        self._url = url
        if not (url or may_be_new):
            require_database(self.path)

    def __str__(self) -> str:
        return self._url or str(self.path)

    def perform(self, task: "Task[Result]") -> Result:
        return self.session(lambda perform: perform(task), task.only_reads)

    def session(self, work: Callable[[Perform], Result], only_reads: bool = False) -> Result:
        """Run several tasks on one opening of the database. Only a writer replaces a file of an older format."""
        from turnscope_collector.access.by_path import run_on_database
        from turnscope_collector.access.remote import RemoteReader

        def as_owner(path: Path) -> Result:
            from turnscope_collector.store.maintenance.runner import TaskRunner
            from turnscope_collector.store.store import Store
            from turnscope_collector.store.upgrade.migration import upgraded_for_reading

            with closing(Store(upgraded_for_reading(path) if only_reads else path)) as store:
                return work(TaskRunner(store).perform)

        def through_owner(remote: RemoteReader) -> Result:
            return work(lambda task: _request(remote, task))

        if self._url:
            return through_owner(RemoteReader(self._url, options.token() or ""))
        return run_on_database(self.path, as_owner, through_owner)

    def warn_of_originals(self) -> None:
        """For after a deletion, which does not reach the files that upgrades have kept."""
        from turnscope_collector.store.upgrade.files import UpgradeFiles

        if not self._url and (originals := UpgradeFiles(self.path).originals()):
            tell(f"{originals[0]} still holds what was there before the upgrade; `turnscope prune --purge` removes it.")


def say(line: str) -> None:
    emit(f"{printable(line)}\n".encode())


def confirm(question: str, yes: bool) -> None:
    try:
        if yes or typer.confirm(one_line(question), err=True):
            return
    except typer.Abort:
        typer.echo(err=True)
        raise InvalidInputError("nothing was changed; --yes goes ahead without asking") from None
    raise InvalidInputError("nothing was changed")


def describe(counts: "Counts") -> str:
    named = [(counts.conversations, "conversation"), (counts.turns, "turn"), (counts.spans, "span")]
    *most, last = [plural(*each) for each in named + [(counts.logs, "log record")] * bool(counts.logs)]
    return f"{', '.join(most)} and {last}"


def _request(remote: "RemoteReader", task: "Task[Any]") -> Any:
    import msgspec

    headers = {"Content-Type": "application/json"}
    reply = remote.request("POST", f"/api{task.route()}", msgspec.json.encode(task), headers)
    try:
        return msgspec.json.decode(reply, type=task.reply)
    except ValueError:
        raise InvalidInputError(f"what answers at {remote.url} is not this release of turnscope") from None
