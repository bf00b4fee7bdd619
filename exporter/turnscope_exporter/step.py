"""What turns, sub-agents, LLM calls and tool calls have in common: each is one span, with or without `with`."""

import atexit
import logging
import os
import sys
import time
from abc import abstractmethod
from collections.abc import MutableMapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakValueDictionary

from opentelemetry.context import Context, get_current
from opentelemetry.trace import (
    Span,
    SpanKind,
    Tracer,
    TracerProvider,
    get_current_span,
    get_tracer_provider,
    set_span_in_context,
)
from pydantic import BaseModel, ConfigDict

from turnscope_exporter import open_spans
from turnscope_exporter.scopes import ConversationSettings, Scope, open_scopes
from turnscope_exporter.span_state import SpanState, nanoseconds
from turnscope_schemas import attributes as names

SCOPE_NAME = "turnscope"

outermost_steps: "MutableMapping[int, Step]" = WeakValueDictionary()
"""The open steps that have no open step above them. They are ended at exit."""
if sys.platform != "win32":
    os.register_at_fork(after_in_child=outermost_steps.clear)

_log = logging.getLogger("turnscope")


def now() -> datetime:
    return datetime.now(UTC)


class Step(BaseModel):
    """The `start_*` functions return a step that has started. One that is constructed starts on `with` or `start()`."""

    model_config = ConfigDict(protected_namespaces=())
    __slots__ = ("__weakref__", "_state")

    _OPERATION: ClassVar[str]
    _KIND: ClassVar[SpanKind] = SpanKind.INTERNAL
    if TYPE_CHECKING:
        _state: SpanState["Step"]

    started_at: datetime | None = None
    ended_at: datetime | None = None

    def __new__(cls, *arguments: Any, **fields: Any) -> Self:
        # A slot that is set here is not copied with the model, so a copy is a new step that has not started.
        step = object.__new__(cls)
        object.__setattr__(step, "_state", SpanState(outermost_steps))
        return step

    def start(self, *, set_current: bool = True) -> Self:
        """Do what entering a `with` does. Spans made from here on nest under this step, if it is set as current."""
        state = self._state
        if state.has_ended:
            return self
        if state.span is None:
            self._place_here()
        begun, span = state.span, self._span()
        state.is_entered = True
        if not (set_current and span is begun and state.scope and state.scope.enter()):
            state.leave()
            if set_current:
                state.scope = Scope(state.conversation, self, span)
        return self

    def end(self) -> None:
        """Send the span, with the fields as they are now. Ending it again does nothing."""
        state = self._state
        if state.has_ended:
            return
        state.has_ended = True
        while state.open_children:
            state.open_children.popitem()[1]._on_parent_end()
        # Skips the model's validation, which would add a tenth to the cost of a span.
        ended_at = self.__dict__["ended_at"] = self.ended_at or now()
        if state.span is not None:
            self._finish(self._span(), nanoseconds(ended_at))
        self._release()

    def record_error(self, error: BaseException) -> Self:
        """Mark the step as failed, without ending it."""
        self._state.error = error
        return self

    def set_attributes(self, attributes: dict[str, Any]) -> Self:
        self._state.attributes.update(attributes)
        return self

    def add_event(self, name: str, attributes: dict[str, Any] | None = None, timestamp: datetime | None = None) -> Self:
        self._state.events.append((name, attributes, nanoseconds(timestamp) if timestamp else time.time_ns()))
        return self

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A streaming generator is closed when its consumer stops early, which is not a failure.
        if error is not None and not isinstance(error, GeneratorExit):
            self.record_error(error)
        self.end()

    @abstractmethod
    def _subject(self) -> str:
        """What the span is named after."""

    @abstractmethod
    def _metadata(self) -> dict[str, Any]:
        """The attributes that are not content. None and blank text are left out later."""

    @abstractmethod
    def _content(self) -> dict[str, Any]: ...

    @abstractmethod
    def _has_outcome(self) -> bool:
        """Whether its answer or result has been recorded."""

    def _update(self, **fields: Any) -> Self:
        for name, value in fields.items():
            if value is not None:
                setattr(self, name, value)
        return self

    def _place(self, conversation: ConversationSettings | None, parent: "Step | None", context: Context) -> None:
        state = self._state
        state.conversation, state.parent, state.context = conversation, parent, context
        if parent:
            above = parent._state
            state.agent_attributes, above.has_children = above.agent_attributes, True
            if not above.has_ended:
                state.siblings = above.open_children

    def _place_under(self, parent: "Step") -> Self:
        above = parent._state
        if above.span is None:
            return self._place_here()
        self._place(above.conversation, parent, set_span_in_context(above.span))
        return self

    def _place_here(self) -> Self:
        """Nest under the current step, skipping an LLM call or a step of the same kind that is not in a `with`."""
        scopes, context = open_scopes(), get_current()
        conversation = scopes[0].conversation if scopes else None
        parent = None
        for scope in scopes:
            if not isinstance(scope.step, Step) or scope.conversation is not conversation:
                break
            if scope.is_entered or not (type(scope.step) is type(self) or scope.step._OPERATION == "chat"):
                parent = scope.step
                break
            context = scope.outer
        span = parent._state.span if parent else None
        if span and span.get_span_context().trace_id != get_current_span(context).get_span_context().trace_id:
            context = set_span_in_context(span, context)
        self._place(conversation, parent, context)
        return self

    def _begin(self) -> Self:
        """Start a step whose parent has been set, and make it current without a `with`."""
        state = self._state
        state.scope = Scope(state.conversation, self, self._span(), is_entered=False)
        return self

    def _span(self) -> Span:
        """A span's start cannot be changed. So if `started_at` has been, a span that nothing refers to is replaced."""
        state, started_at = self._state, self.started_at
        if state.span and (started_at is state.started_at or state.is_entered or state.has_children):
            return state.span
        if started_at is None:
            started_at = self.__dict__["started_at"] = now()
        state.started_at = started_at
        state.siblings[id(self)] = self
        span = self._start_span(nanoseconds(started_at))
        open_spans.describe_with(span.get_span_context().span_id, self._attributes_so_far)
        return span

    def _attributes_so_far(self) -> dict[str, Any]:
        """An LLM call's content is left out: it repeats the history."""
        has_content = self._state.includes_content and self._OPERATION != "chat"
        content = self._content() if has_content else {}
        return self._state.all_attributes(self._metadata() | content | {names.OPERATION: self._OPERATION})

    def _start_span(self, start_ns: int) -> Span:
        return self._state.start(_tracer(get_tracer_provider()), self._name(), self._KIND, start_ns)

    def _name(self) -> str:
        return f"{self._OPERATION} {self._subject()}".strip()

    def _finish(self, span: Span, end_ns: int) -> None:
        if not span.is_recording():
            return
        state, name, described = self._state, self._name(), {}
        try:
            described = self._metadata()
            if state.includes_content:
                described |= self._content()
        except Exception as error:
            # Most fields take any assignment, and a wrong one must not fail the agent.
            _log.warning("Part of `%s` was not recorded, because a field has the wrong type: %s", name, error)
        described[names.OPERATION] = self._OPERATION
        state.finish(span, name, described, end_ns)

    def _release(self) -> None:
        state = self._state
        state.leave()
        state.context = None
        state.siblings.pop(id(self), None)

    def _on_parent_end(self) -> None:
        """End too, unless in a `with`, which will end it, or still without a result, which another task may bring."""
        state = self._state
        state.siblings = outermost_steps
        outermost_steps[id(self)] = self
        if not state.is_entered:
            self.end() if state.error or self._has_outcome() else state.leave()


@lru_cache(1)
def _tracer(provider: TracerProvider) -> Tracer:
    # Exit handlers run last first, and this one has to run before the provider's.
    atexit.register(_end_open_steps)
    return provider.get_tracer(SCOPE_NAME)


def _end_open_steps() -> None:
    is_interactive = hasattr(sys, "ps1")
    _end_all(outermost_steps, None if is_interactive else getattr(sys, "last_value", None))


def _end_all(steps: MutableMapping[int, Step], crash: BaseException | None) -> None:
    for step in list(steps.values()):
        _end_all(step._state.open_children, crash)
        if crash and not step._has_outcome():
            step.record_error(crash)
        step.end()
