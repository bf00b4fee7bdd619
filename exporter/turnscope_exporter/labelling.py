"""Labels the spans that other instrumentation makes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from turnscope_exporter.scopes import open_scopes
from turnscope_exporter.step import Step
from turnscope_schemas import attributes as names

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import Span

_agent_name: ContextVar[str] = ContextVar("turnscope.agent_name", default="")


@contextmanager
def agent_name_override(agent_name: str) -> Iterator[None]:
    """Rename the agents whose `invoke_agent` spans other instrumentation starts in this block."""
    if not agent_name.strip():
        raise ValueError("agent_name cannot be blank")
    token = _agent_name.set(agent_name)
    try:
        yield
    finally:
        _agent_name.reset(token)


def label(span: "Span") -> None:
    """Add the conversation's id, so that the span is shown in its conversation before the turn's own span arrives."""
    if (name := _agent_name.get()) and (span.attributes or {}).get(names.OPERATION) == "invoke_agent":
        span.update_name(f"invoke_agent {name}")
        span.set_attribute(names.AGENT_NAME, name)
    scope = next((scope for scope in open_scopes() if scope.step), None)
    if scope and isinstance(scope.step, Step) and scope.conversation and (above := scope.step._state.span):
        is_in_turn = above.get_span_context().trace_id == span.get_span_context().trace_id
        labels = {**scope.conversation.attributes, names.CONVERSATION_ID: scope.conversation.conversation_id}
        own = span.attributes or {}
        span.set_attributes({key: value for key, value in labels.items() if is_in_turn and key not in own})
