"""What the maintenance commands share."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar

import typer

from turnscope.cli import options
from turnscope.cli.output import emit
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

    def __init__(self, database: Path | None, url: str | None = None) -> None:
        from turnscope_collector.access.by_path import require_database

        self.path = (database or default_database()).expanduser().resolve()
        self._url = url
        if not url:
            require_database(self.path)

    def __str__(self) -> str:
        return self._url or str(self.path)

    def perform(self, task: "Task[Result]") -> Result:
        return self.session(lambda perform: perform(task))

    def session(self, work: Callable[[Perform], Result]) -> Result:
        """Run several tasks on one opening of the database."""
        from turnscope_collector.access.by_path import reach
        from turnscope_collector.access.remote import RemoteReader

        def as_owner(path: Path) -> Result:
            from turnscope_collector.store.maintenance.runner import TaskRunner
            from turnscope_collector.store.store import Store

            with closing(Store(path)) as store:
                return work(TaskRunner(store).perform)

        def through_owner(remote: RemoteReader) -> Result:
            return work(lambda task: _request(remote, task))

        if self._url:
            return through_owner(RemoteReader(self._url, options.token() or ""))
        return reach(self.path, as_owner, through_owner)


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
