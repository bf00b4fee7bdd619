"""Turns that are already over, sent in one call."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from opentelemetry.trace import Span, format_span_id, format_trace_id
from pydantic import BaseModel, Field

from turnscope_exporter.agents import SubAgent, Turn
from turnscope_exporter.calls import LLM, Tool
from turnscope_exporter.conversation import INHERITED_FIELDS, Conversation
from turnscope_exporter.messages import Message
from turnscope_exporter.span_state import nanoseconds
from turnscope_exporter.step import Step, now

StepT = TypeVar("StepT", bound=Step)


class LogResult(BaseModel):
    conversation_id: str = ""
    trace_ids: list[str] = Field(default_factory=list)
    root_span_ids: list[str] = Field(default_factory=list)
    span_count: int = 0


def log_turn(
    *,
    conversation_id: str,
    conversation_name: str = "",
    agent_name: str = "",
    model: str = "",
    agent_id: str = "",
    agent_description: str = "",
    agent_version: str = "",
    messages: list[Message] | None = None,
    output_messages: list[Message] | None = None,
    system_instructions: list[str] | None = None,
    spans: list[LLM | Tool | SubAgent] | None = None,
    started_at: datetime | None = None,
    ended_at: datetime | None = None,
    include_content: bool = True,
    continue_parent_trace: bool = False,
    attributes: Mapping[str, Any] | None = None,
) -> LogResult:
    """Send one turn, with `spans` as its steps. A step with no times follows the one before it."""
    turn = Turn(
        agent_name=agent_name,
        model=model,
        agent_id=agent_id,
        agent_description=agent_description,
        agent_version=agent_version,
        messages=messages or [],
        output_messages=output_messages or [],
        system_instructions=system_instructions or [],
        spans=spans or [],
        started_at=started_at,
        ended_at=ended_at,
    )
    return log_conversation(
        turns=[turn],
        conversation_id=conversation_id,
        conversation_name=conversation_name,
        include_content=include_content,
        continue_parent_trace=continue_parent_trace,
        attributes=attributes,
    )


def log_conversation(
    *,
    turns: list[Turn],
    conversation_id: str = "",
    conversation_name: str = "",
    agent_name: str = "",
    model: str = "",
    agent_id: str = "",
    agent_description: str = "",
    agent_version: str = "",
    include_content: bool = True,
    continue_parent_trace: bool = False,
    attributes: Mapping[str, Any] | None = None,
) -> LogResult:
    """Send turns, each with its `spans` as its steps. The agent's fields fill those that a turn leaves blank."""
    conversation = Conversation(
        conversation_id=conversation_id,
        conversation_name=conversation_name,
        agent_name=agent_name,
        model=model,
        agent_id=agent_id,
        agent_description=agent_description,
        agent_version=agent_version,
        include_content=include_content,
        continue_parent_trace=continue_parent_trace,
        attributes=dict(attributes or {}),
    )
    roots = [_send_turn(turn, conversation).get_span_context() for turn in turns]
    return LogResult(
        conversation_id=conversation.conversation_id,
        trace_ids=[format_trace_id(root.trace_id) for root in roots],
        root_span_ids=[format_span_id(root.span_id) for root in roots],
        span_count=sum(1 + len(turn.spans) for turn in turns),
    )


def _send_turn(given: Turn, conversation: Conversation) -> Span:
    fields = {name: getattr(given, name) or getattr(conversation, name) for name in INHERITED_FIELDS}
    turn = _copy_to_send(given, **fields, continue_parent_trace=conversation.continue_parent_trace)
    turn._place_in(conversation)
    known = [time for step in given.spans if (time := _start_ns(step))]
    start_ns = latest_ns = _start_ns(given) or min(known, default=nanoseconds(now()))
    span = turn._start_span(start_ns)
    for step in given.spans:
        step_start_ns = _start_ns(step) or latest_ns + 1
        step_end_ns = nanoseconds(step.ended_at) if step.ended_at else step_start_ns
        latest_ns = max(latest_ns, step_end_ns)
        child = _copy_to_send(step)._place_under(turn)
        child._finish(child._start_span(step_start_ns), step_end_ns)
    turn._finish(span, nanoseconds(given.ended_at) if given.ended_at else latest_ns)
    return span


def _copy_to_send(step: StepT, **fields: Any) -> StepT:
    """A copy, so that the caller can send the step again. If the step had started a span, that is never sent."""
    copy = step.model_copy(update=fields)
    own, copied = step._state, copy._state
    copied.attributes, copied.events, copied.error = own.attributes, own.events, own.error
    if own.span is not None:
        own.has_ended = True
        step._release()
    return copy


def _start_ns(step: Step) -> int | None:
    """A default `started_at` is only when the object was constructed, so it counts only if the step ended later."""
    start = nanoseconds(step.started_at) if step.started_at else None
    if start and "started_at" in step.model_fields_set:
        return start
    end = nanoseconds(step.ended_at) if step.ended_at else None
    return min(start, end) if start and end else end
