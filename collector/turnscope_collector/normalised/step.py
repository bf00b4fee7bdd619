"""One span, as a dialect understood it."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from turnscope_collector.normalised.billing import Billing, OwnPrices
from turnscope_collector.normalised.evaluation import Evaluation
from turnscope_collector.normalised.message import Message

BACKGROUND = "background"
_TOOL_AFFIX = re.compile(
    r"^((execute|call|run|running)[ _.])?(tools?|function)([ _.]call)?[ .:/]+|^calling \S+\.|\.tool$", re.IGNORECASE
)


def bare_tool_name(span_name: str) -> str:
    """`tool.search`, `Function: search`, `Calling app.search` and `search.tool` all name the tool `search`."""
    return _TOOL_AFFIX.sub("", span_name)


class Kind(StrEnum):
    AGENT = "agent"
    WRAPPER = "wrapper"
    """Holds agents without being one: the turn when it is outermost, and otherwise nothing."""
    LLM = "llm"
    TOOL = "tool"
    EMBEDDING = "embedding"
    RETRIEVAL = "retrieval"
    OTHER = "other"


class Usage(NamedTuple):
    """Input includes cached tokens, and output includes reasoning. None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def cached_tokens(self) -> int:
        return (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)

    def completed(self, other: "Usage") -> "Usage":
        """With the figures that only another account of the same call has."""
        if other in (NO_USAGE, self):
            return self
        given, produced = other.input_tokens or 0, other.output_tokens or 0
        # This one may have left out the cached or the reasoning tokens, or have counted only the start of a stream.
        is_part = self.input_tokens in (given, given - other.cached_tokens)
        is_part &= self.output_tokens is not None and self.output_tokens <= produced
        is_empty = not (self.input_tokens or self.output_tokens) and bool(given or produced)
        own = Usage(cost_usd=self.cost_usd or None) if is_empty else Usage(None, None, *self[2:]) if is_part else self
        return Usage._make(
            next((each for each in figures if each is not None), None) for figures in zip(own, other, self, strict=True)
        )


NO_USAGE = Usage()


class Advice(NamedTuple):
    """What to tell a producer's user when a whole turn lacks something."""

    no_content: str
    no_conversation_id: str


class Step(Struct, kw_only=True, gc=False):
    kind: Kind
    span_id: str
    parent_span_id: str | None
    start_ns: int
    end_ns: int
    name: str = ""
    """The span's."""
    error: str | None = None
    """Set if, and only if, it failed."""
    problem: str | None = None
    """Why the span could not be read."""
    is_imported: bool = False
    announces: "Step | None" = None
    """On a notice, the step that has begun. That ends when it was last heard of."""
    is_running: bool = False
    """It stands in for the step that it `announces`."""
    producer: str | None = None
    instrumentor: str = ""
    """The library that made the span. One library does not record one event twice, side by side."""
    service_name: str | None = None
    resource: dict[str, Any] | None = None
    """The attributes of the process that sent it."""
    attributes: dict[str, Any] | None = None
    """The span's attributes without message content."""
    hints: tuple[str, ...] = ()
    """What the producer left out, and the setting that brings it back."""
    advice: Advice | None = None
    why_no_words: str | None = None
    """Set if its words seem to have been sent, though none could be read."""
    why_no_turn: str | None = None
    """Set if it looks like LLM traffic, though it is not sure to be part of a turn."""
    repeats_logs_of: str | None = None
    """The producer whose log records tell of the same turn. If those arrive, `why_no_turn` does not apply."""
    evaluation: Evaluation | None = None

    is_background: bool = False
    """A call or a whole turn that serves the application, as a summary does, and says nothing to the user."""
    is_unfinished: bool = False
    """A run that was interrupted, or is still going on."""
    known_as: tuple[str, ...] = ()
    continues: tuple[str, ...] = ()
    """A fork's first turn names the turn that it goes on from, by what that is `known_as`. The best name is first."""

    is_generic: bool = False
    """A span of a kind that is also put round work with no model in it. Such steps alone make no turn."""
    is_guessed: bool = False
    """A model call that does not say it is one, and so may only repeat the figures of another."""
    may_hold_turns: bool = False
    """A wrapper that is no turn if it has wrappers for children, since each of those is one."""

    chosen_conversation_id: str | None = None
    """From the attribute that the user named, which beats every other id."""
    conversation_id: str | None = None
    session_id: str | None = None
    """A session or thread, which stands in for a missing conversation id."""
    outer_conversation_id: str | None = None
    """Says that the step belongs to a sub-agent, and names the conversation of the outermost run."""
    conversation_name: str | None = None
    call_id: str | None = None
    agent_name: str | None = None
    agent_id: str | None = None
    agent_version: str | None = None

    inputs: tuple[Message, ...] | None = None
    """An LLM call's context, or what an agent was asked."""
    outputs: tuple[Message, ...] = ()
    """An LLM call's one reply, or what an agent says it produced."""
    is_streamed: bool = False
    """Set only by dialects that would have recorded how the stream ended."""
    has_empty_reply: bool = False
    """A reply was recorded, and it has no parts."""
    history: tuple[Message, ...] | None = None
    """The whole conversation as an agent held it when it ended."""
    history_start: int | None = None
    """Where the run's own messages begin in `history`."""
    context: tuple[Message, ...] | None = None
    """An LLM call's context, where the dialect has worked out by itself what is new in it."""
    asides: tuple[Message, ...] = ()
    """What an LLM call was the first to be told, besides the prompt and results. Of a run, what none was told."""
    structured_output: str | None = None
    """The answer of a run that ends in a call to an output tool."""
    instructions: Message | None = None
    tool_definitions: Message | None = None

    provider: str | None = None
    model: str | None = None
    response_id: str | None = None
    previous_response_id: str | None = None
    finish_reason: str | None = None
    time_to_first_chunk_ms: float | None = None
    usage: Usage = NO_USAGE
    billing: Billing | None = None
    own_prices: OwnPrices = ()
    """All that the user has set, since the model may be known only once spans are merged."""
    is_counted_elsewhere: bool = False
    """Another trace has a better record of this call."""
    is_attempt: bool = False
    """A try that failed inside another LLM call, and may have been billed on its own."""

    tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: Any = None
    result: Any = None
    outcome: str | None = None
    is_relay: bool = False
    """A protocol's span for passing a tool call on, as MCP's client and server make."""
    hands_off_to: str | None = None
    """The agent that takes over from the one that called this tool, even if its span is nested in the caller's."""
    decisions: dict[str, str] | None = None
    """`approved` or `denied`, by tool call id."""

    query: str | None = None
    """What was embedded, or searched for."""
    documents: list[dict[str, Any]] | None = None
    """What a retrieval found, each with what it has of `id`, `score`, `content` and `metadata`."""
    data_source: str | None = None
