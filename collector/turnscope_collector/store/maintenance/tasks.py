"""What a command can ask of a database's owner, and the replies. Both cross HTTP as JSON."""

from datetime import datetime
from typing import Annotated, ClassVar, Generic, TypeVar

from msgspec import Meta, Struct

from turnscope_collector.normalised.billing import OwnPrice, OwnPrices

Reply = TypeVar("Reply")


class Counts(Struct, frozen=True):
    conversations: int = 0
    turns: int = 0
    spans: int = 0
    logs: int = 0
    cut_turns: int = 0
    """Those of `turns` whose conversation stays."""

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*[getattr(self, name) + getattr(other, name) for name in self.__struct_fields__])


class Pruned(Struct):
    counts: Counts
    unshipped: int = 0
    """Conversations and other traces that are old enough, and stay until they have been shipped."""
    continued_turns: int = 0
    """Turns that are old enough, and stay because their conversation has gone on."""
    marked: int = 0
    """Conversations that are old enough, and stay because they have a mark."""


class Size(Struct):
    file_bytes: int
    used_bytes: int
    wal_bytes: int


class Producer(Struct):
    producer: str | None
    service_name: str | None
    turns: int
    last_seen_at: datetime


class Hint(Struct):
    hint: str
    turns: int
    service_names: list[str | None]


class Unread(Struct):
    service_name: str | None
    scope_name: str | None
    hint: str
    traces: int


class Problem(Struct):
    problem: str
    traces: int


class Unpriced(Struct):
    model: str
    calls: int


class Prices(Struct):
    own: OwnPrices
    unpriced: list[Unpriced]


class Shipping(Struct):
    waiting_traces: int
    last_error: str | None


class Status(Struct, kw_only=True):
    database: str
    format_version: int
    size: Size
    conversations: int
    turns: int
    incomplete_turns: int
    llm_calls: int
    tool_calls: int
    spans: int
    spans_without_genai: int
    """In traces that hold no turn."""
    logs: int
    first_at: datetime | None
    last_at: datetime | None
    producers: list[Producer]
    hints: list[Hint]
    unread: list[Unread]
    unpriced: list[Unpriced]
    problem_count: int
    problems: list[Problem]
    shipping: Shipping | None
    cut_turns: int
    """How many turns `--retention` and `--max-size` have dropped from conversations that had gone on."""
    receiver_url: str | None = None
    refused: dict[str, int] = {}
    """How often the receiver has refused something since it started, by reason."""


class Task(Struct, Generic[Reply], forbid_unknown_fields=True):
    name: ClassVar[str]
    reply: ClassVar[type]

    @classmethod
    def route(cls) -> str:
        return f"/maintenance/{cls.name}"

    @property
    def only_reads(self) -> bool:
        return isinstance(self, GetStatus | GetPrices | Snapshot) or getattr(self, "dry_run", False)


class GetStatus(Task[Status]):
    name, reply = "status", Status


class Delete(Task[Counts]):
    name, reply = "delete", Counts
    conversation_id: str
    dry_run: bool = False


class Prune(Task[Pruned]):
    name, reply = "prune", Pruned
    before: Annotated[datetime, Meta(tz=True)]
    dry_run: bool = False


class Snapshot(Task[bool]):
    name, reply = "snapshot", bool
    folder: str


class StartRebuild(Task[int]):
    """The reply is the number of traces to derive."""

    name, reply = "start-rebuild", int


class ContinueRebuild(Task[int]):
    """The reply is the number of traces that are left."""

    name, reply = "continue-rebuild", int


class GetPrices(Task[Prices]):
    name, reply = "prices", Prices


class SetPrice(Task[int]):
    """The reply is the number of traces to derive, here and below."""

    name, reply = "set-price", int
    price: OwnPrice


class RemovePrice(Task[int]):
    name, reply = "remove-price", int
    model: str


class SwitchFindings(Task[list[str]]):
    """The reply is the kinds that are now off."""

    name, reply = "switch-findings", list
    off: list[str]
    on: list[str]


TASKS = (
    SwitchFindings,
    GetPrices,
    SetPrice,
    RemovePrice,
    GetStatus,
    Delete,
    Prune,
    Snapshot,
    StartRebuild,
    ContinueRebuild,
)
