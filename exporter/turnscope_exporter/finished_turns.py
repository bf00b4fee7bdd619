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

Kind = TypeVar("Kind", bound=Step)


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
    turn = _stand_in(given, **fields, continue_parent_trace=conversation.continue_parent_trace)
    turn._place_in(conversation)
    known = [time for step in given.spans if (time := _start_ns(step))]
    start_ns = latest_ns = _start_ns(given) or min(known, default=nanoseconds(now()))
    span = _start(turn, start_ns)
    for step in given.spans:
        step_start_ns = _start_ns(step) or latest_ns + 1
        step_end_ns = nanoseconds(step.ended_at) if step.ended_at else step_start_ns
        latest_ns = max(latest_ns, step_end_ns)
        child = _stand_in(step)._place_under(turn)
        child._finish(_start(child, step_start_ns), step_end_ns)
    turn._finish(span, nanoseconds(given.ended_at) if given.ended_at else latest_ns)
    return span


def _stand_in(step: Kind, **fields: Any) -> Kind:
    """The caller's own object stays fit to be sent again. If it had started, that span is dropped for this one."""
    copy = step.model_copy(update=fields)
    own, copied = step._recording, copy._recording
    copied.attributes, copied.events, copied.error = own.attributes, own.events, own.error
    if own.span is not None:
        own.has_ended = True
        step._release()
    return copy


def _start(step: Step, start_ns: int) -> Span:
    return step._recording.start(step._name(), step._KIND, start_ns)


def _start_ns(step: Step) -> int | None:
    """Some steps note when they were constructed, which says nothing unless they were ended afterwards."""
    start = nanoseconds(step.started_at) if step.started_at else None
    if start and "started_at" in step.model_fields_set:
        return start
    end = nanoseconds(step.ended_at) if step.ended_at else None
    return min(start, end) if start and end else end
