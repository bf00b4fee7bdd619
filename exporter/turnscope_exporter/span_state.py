"""The span behind a step, and what has to be known to make it."""

from collections.abc import MutableMapping
from datetime import datetime
from typing import Any, Generic, TypeVar

from opentelemetry import trace
from opentelemetry.context import Context

from turnscope_exporter.scopes import ConversationSettings, Scope
from turnscope_exporter.serialization import encodable
from turnscope_schemas import attributes as names

StepT = TypeVar("StepT")


class SpanState(Generic[StepT]):
    """Kept apart from the step's model, where private attributes are slow and would be copied with it."""

    conversation: ConversationSettings | None = None
    parent: StepT | None = None
    context: Context | None = None
    """Holds the span's parent."""
    span: trace.Span | None = None
    name = ""
    started_at: datetime | None = None
    scope: Scope | None = None
    is_entered = False
    has_ended = False
    has_children = False
    error: BaseException | None = None

    def __init__(self, siblings: MutableMapping[int, StepT]) -> None:
        self.agent_attributes: dict[str, str] = {}
        """The attributes that name the agent run which the step is, or belongs to."""
        self.attributes: dict[str, Any] = {}
        self.events: list[tuple[str, dict[str, Any] | None, int]] = []
        self.open_children: dict[int, StepT] = {}
        self.siblings = siblings
        """Holds the step while it is open: its parent's `open_children`, or the outermost steps."""

    @property
    def includes_content(self) -> bool:
        return self.conversation is None or self.conversation.include_content

    def start(self, tracer: trace.Tracer, name: str, kind: trace.SpanKind, start_ns: int) -> trace.Span:
        self.name, self.span = name, tracer.start_span(name, self.context, kind, start_time=start_ns)
        return self.span

    def finish(self, span: trace.Span, name: str, described: dict[str, Any], end_ns: int) -> None:
        if name != self.name:
            span.update_name(name)
        span.set_attributes(self.all_attributes(described))
        for event in self.events:
            span.add_event(*event)
        if self.error is not None:
            self._fail(span, self.error)
        span.end(end_ns)

    def all_attributes(self, described: dict[str, Any]) -> dict[str, Any]:
        extra = self.attributes
        if conversation := self.conversation:
            described[names.CONVERSATION_ID] = conversation.conversation_id
            described[names.CONVERSATION_NAME] = conversation.conversation_name
            extra = conversation.attributes | extra
        own = self.agent_attributes | {
            key: value for key, value in described.items() if value is not None and value != ""
        }
        return extra | own if extra else own

    def leave(self) -> None:
        """Stop being current."""
        scope, self.scope = self.scope, None
        if scope:
            scope.close()

    def _fail(self, span: trace.Span, error: BaseException) -> None:
        kind = type(error)
        kind_name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        span.set_attribute(names.ERROR_TYPE, kind_name)
        # An error often quotes the prompt or arguments that caused it.
        span.set_status(trace.StatusCode.ERROR, encodable(str(error)) if self.includes_content else kind_name)
        if self.includes_content:
            span.record_exception(error)


def nanoseconds(time: datetime) -> int:
    return int(time.timestamp() * 1e6 + 0.5) * 1000
