"""What one source, telemetry or a file, knows of a turn or of a sub-agent's work. None is unknown."""

import re
from typing import Any, NamedTuple

from msgspec import Struct, field

from turnscope_collector.dialects.common.messages import standard_part
from turnscope_collector.dialects.common.providers import tool_call
from turnscope_collector.dialects.values import amount, listed
from turnscope_collector.normalised.billing import Billing
from turnscope_collector.normalised.message import SYSTEM, TEXT, TOOL_CALL, USER, Message, Part, message
from turnscope_collector.normalised.step import NO_USAGE, Usage

MADE_UP = "unnamed-"
"""Begins the id of a tool call that its source gave none."""


class Call(Struct, kw_only=True, eq=False):
    start_ns: int
    end_ns: int
    id: str | None = None
    """One that both sources give."""
    span_id: str | None = None
    model: str | None = None
    response_id: str | None = None
    usage: Usage = NO_USAGE
    billing: Billing | None = None
    parts: list[Part] = field(default_factory=list)
    error: str | None = None
    finish_reason: str | None = None
    time_to_first_chunk_ms: float | None = None
    context: tuple[Message, ...] | None = None
    instructions: Message | None = None
    tool_definitions: Message | None = None
    is_background: bool = False

    @property
    def asks_for_tools(self) -> bool:
        return any(part["type"] == TOOL_CALL for part in self.parts)


class Rates(NamedTuple):
    """Dollars for a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def cost_of(self, call: Call) -> float | None:
        usage, billing = call.usage, call.billing or Billing()
        if usage.input_tokens is None or billing.speed:
            return None
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        hourly = min(billing.tokens.get("cache_write_1h", 0), written)
        counts = (usage.input_tokens - read - written, usage.output_tokens or 0, read, written - hourly, hourly)
        return round(sum(rate * tokens for rate, tokens in zip(self, counts, strict=True)), 12)


class Tool(Struct, kw_only=True, eq=False):
    id: str
    name: str | None
    start_ns: int
    end_ns: int
    span_id: str | None = None
    arguments: Any = None
    result: Any = None
    error: str | None = None
    outcome: str | None = None
    parent_id: str | None = None
    """The tool that called this one."""
    agent_id: str | None = None
    """The sub-agent that it started."""
    starts_agent: bool = False

    def refuse(self) -> None:
        self.error, self.outcome = "refused", "denied"

    def exit_with(self, code: int | None) -> None:
        if code:
            self.error = f"exit code {code}"


class Run(Struct, kw_only=True, eq=False):
    session_id: str
    start_ns: int
    end_ns: int = 0
    turn_id: str | None = None
    """Of a sub-agent, the turn during which it was first heard of."""
    agent_id: str | None = None
    """Set for a sub-agent, and only for one."""
    agent_name: str | None = None
    caller_id: str | None = None
    """The tool call that started a sub-agent."""
    trace_id: str | None = None
    span_id: str | None = None
    prompt: Message | None = None
    asides: list[tuple[int, Message]] = field(default_factory=list)
    """What else the model was told, and when: context that the assistant added, or the user cutting in."""
    calls: list[Call] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    error: str | None = None
    is_finished: bool | None = None
    is_background: bool = False
    instructions: Message | None = None
    title: str | None = None
    project: str | None = None
    branch: str | None = None
    user_id: str | None = None
    version: str | None = None
    resource: dict[str, Any] | None = None
    rates: dict[str | None, Rates] = field(default_factory=dict)
    """By model, for the calls of this turn and of its sub-agents."""
    former_ids: tuple[str, ...] = ()
    """The ids that the turn had while less was known of it."""
    known_as: tuple[str, ...] = ()
    """Names by which a fork may refer to this turn, besides its id and its session's."""
    continues: tuple[str, ...] = ()
    """Of a fork's first turn, the names of the turn that it goes on from, best first."""

    @property
    def last_ns(self) -> int:
        return max(self.start_ns, self.end_ns, *[step.end_ns for steps in (self.calls, self.tools) for step in steps])

    def hear(self, at_ns: int, parts: list[Part]) -> None:
        """The first thing that the user says is the prompt."""
        if self.prompt is None and not any(not call.is_background for call in self.calls):
            self.prompt = message(USER, parts)
        else:
            self.asides.append((at_ns, message(USER, parts)))

    def add_context(self, at_ns: int, parts: list[Part]) -> None:
        if parts := [part for part in parts if part["type"] != TEXT or part.get("content")]:
            self.asides.append((at_ns, message(SYSTEM, parts)))

    def add_request(self, tool: Tool, asker: Call | None = None) -> None:
        """For a source that reports a tool's call, but not the reply that asked for it."""
        earlier = (call for call in reversed(self.calls) if call.start_ns <= tool.start_ns and not call.is_background)
        if asker := asker or next((call for call in earlier if not call.error), None):
            asker.parts.append(standard_part(tool_call(tool.id, tool.name, tool.arguments)))


def text_part(words: str | None) -> Part:
    """With no words, it stands for a text that was withheld."""
    return standard_part({"type": TEXT, "content": words or None})


def content_parts(content: Any) -> list[Part]:
    """A text, or content blocks in any provider's spelling."""
    return [text_part(block) if type(block) is str else standard_part(block) for block in listed(content)]


def words_of(parts: list[Part]) -> str:
    return "\n".join(part.get("content") or "" for part in parts if part["type"] == TEXT)


def started_ns(end_ns: int, duration_ms: Any) -> int:
    return max(end_ns - int((amount(duration_ms) or 0) * 1e6), 0)


def exit_code(pattern: re.Pattern[str], output: Any) -> int | None:
    found = pattern.search(output) if type(output) is str else None
    return int(found[1]) if found else None


def is_false(value: Any) -> bool:
    return value is False or value == "false"
