"""What the rules that compare turns read. Each looks only backward, so a change affects only what came after it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from turnscope_collector.findings.tool_lists import is_providers_call
from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import Step


class Turn(Struct, gc=False):
    """One trace's share of a turn."""

    conversation_id: str
    trace_key: int
    turn_digest: int
    span_id: str
    is_named: bool
    """Its sender gave the conversation's id."""
    user_id: str | None
    environment: str | None
    is_new: bool
    """Its findings are out of date, because it or an earlier turn has changed."""


class Call(Struct, gc=False, eq=False):
    """An LLM call that did not fail, and is part of the dialogue. A background call has a prompt of its own."""

    turn: Turn
    segment_key: int
    span_id: str
    depth: int
    agent_name: str | None
    run_id: str | None
    started_us: int
    ended_us: int
    model: str | None
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    uncached_token_usd: float | None
    instructions_key: int | None
    definitions_key: int | None
    is_content_whole: bool
    ran_providers_tools: bool
    previous: "Call | None" = None
    """The conversation's last call of the same agent and model. A sub-agent starts afresh in each run."""
    context: Sequence[int] = ()
    """The keys of the messages that it was given, once `Content.load_contexts` has been asked for them."""

    @property
    def steady_keys(self) -> list[int]:
        """Of its instructions and tools, which come before any history."""
        return [key for key in (self.instructions_key, self.definitions_key) if key]


class Content(Protocol):
    """Stored messages. A rule asks for all that it needs at once, and only about the calls that it suspects."""

    roles: Mapping[int, str]
    """Of the messages in the contexts that have been loaded."""

    def load_contexts(self, calls: Collection[Call]) -> None: ...

    def messages(self, keys: Iterable[int | None]) -> Mapping[int, Message]: ...

    def sizes(self, keys: Iterable[int]) -> Mapping[int, int]:
        """In bytes."""


def ran_providers_tools(call: Step) -> bool:
    """Its counts then add up several prompts, which no span holds."""
    return bool(call.outputs) and any(map(is_providers_call, call.outputs[0].parts))


def is_content_whole(call: Step) -> bool:
    """A producer that withholds words withholds all of them, so the first few messages tell."""
    return not call.hints and None not in [message.marks for message in (call.inputs or ())[:3]]


def paired(calls: Iterable[Call]) -> Iterator[Call]:
    """Takes one conversation's calls in order, and gives each its predecessor."""
    latest: dict[object, Call] = {}
    for call in calls:
        thread = (call.segment_key, call.run_id) if call.depth else call.agent_name
        call.previous, latest[thread, call.model] = latest.get((thread, call.model)), call
        yield call
