"""The span behind a step, and what has to be known to make it."""

import atexit
import os
import sys
from collections.abc import MutableMapping
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from opentelemetry import trace
from opentelemetry.context import Context

from turnscope_exporter.serialization import encodable
from turnscope_schemas import attributes as names

if TYPE_CHECKING:
    from turnscope_exporter.conversation import Conversation
    from turnscope_exporter.scopes import Scope
    from turnscope_exporter.step import Step

SCOPE_NAME = "turnscope"

outermost_steps: "MutableMapping[int, Step]" = WeakValueDictionary()
"""Those that are open, with no open step above them. They are ended at exit."""
if sys.platform != "win32":
    os.register_at_fork(after_in_child=outermost_steps.clear)


class Recording:
    """Kept apart from the step's model, where private attributes are slow and would be copied with it."""

    conversation: "Conversation | None" = None
    parent: "Step | None" = None
    context: Context | None = None
    """Holds the span's parent."""
    span: trace.Span | None = None
    name = ""
    started_at: datetime | None = None
    scope: "Scope | None" = None
    is_entered = False
    has_ended = False
    has_children = False
    error: BaseException | None = None

    def __init__(self) -> None:
        self.run: dict[str, str] = {}
        """Names the agent run that the step is or belongs to."""
        self.attributes: dict[str, Any] = {}
        self.events: list[tuple[str, dict[str, Any] | None, int]] = []
        self.open_children: dict[int, Step] = {}
        self.siblings = outermost_steps
        """Lists the step while it is open."""

    @property
    def includes_content(self) -> bool:
        return self.conversation is None or self.conversation.include_content

    def start(self, name: str, kind: trace.SpanKind, start_ns: int) -> trace.Span:
        tracer = _tracer(trace.get_tracer_provider())
        self.name, self.span = name, tracer.start_span(name, self.context, kind, start_time=start_ns)
        return self.span

    def finish(self, span: trace.Span, name: str, described: dict[str, Any], end_ns: int) -> None:
        if name != self.name:
            span.update_name(name)
        extra = self.attributes
        if conversation := self.conversation:
            described[names.CONVERSATION_ID] = conversation.conversation_id
            described[names.CONVERSATION_NAME] = conversation.conversation_name
            extra = conversation.attributes | extra
        own = self.run | {key: value for key, value in described.items() if value is not None and value != ""}
        span.set_attributes(extra | own if extra else own)
        for event in self.events:
            span.add_event(*event)
        if self.error is not None:
            self._fail(span, self.error)
        span.end(end_ns)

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


@lru_cache(1)
def _tracer(provider: trace.TracerProvider) -> trace.Tracer:
    # Exit handlers run last first, and this one has to run before the provider's.
    atexit.register(_end_open_steps)
    return provider.get_tracer(SCOPE_NAME)


def _end_open_steps() -> None:
    is_interactive = hasattr(sys, "ps1")
    _end_all(outermost_steps, None if is_interactive else getattr(sys, "last_value", None))


def _end_all(steps: "MutableMapping[int, Step]", crash: BaseException | None) -> None:
    for step in list(steps.values()):
        _end_all(step._recording.open_children, crash)
        if crash and not step._has_outcome():
            step.record_error(crash)
        step.end()
