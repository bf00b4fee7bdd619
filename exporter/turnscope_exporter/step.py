"""What turns, sub-agents, LLM calls and tool calls have in common: each is one span, with or without `with`."""

import logging
import time
from abc import abstractmethod
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, ClassVar, Self

from opentelemetry.context import Context, get_current
from opentelemetry.trace import Span, SpanKind, get_current_span, set_span_in_context
from pydantic import BaseModel, ConfigDict

from turnscope_exporter.scopes import Scope, open_scopes
from turnscope_exporter.span_state import Recording, nanoseconds, outermost_steps
from turnscope_schemas import attributes as names

if TYPE_CHECKING:
    from turnscope_exporter.conversation import Conversation

_log = logging.getLogger("turnscope")


def now() -> datetime:
    return datetime.now(UTC)


class Step(BaseModel):
    """The `start_*` functions return a step that has started. One that is constructed starts on `with` or `start()`."""

    model_config = ConfigDict(protected_namespaces=())
    __slots__ = ("__weakref__", "_recording")

    _OPERATION: ClassVar[str]
    _KIND: ClassVar[SpanKind] = SpanKind.INTERNAL
    if TYPE_CHECKING:
        _recording: Recording

    started_at: datetime | None = None
    ended_at: datetime | None = None

    def __new__(cls, *arguments: Any, **fields: Any) -> Self:
        # Here and in a slot, so that a copy of the model is a new step.
        step = object.__new__(cls)
        object.__setattr__(step, "_recording", Recording())
        return step

    def start(self, *, set_current: bool = True) -> Self:
        """Do what entering a `with` does. Spans made from here on nest under this step, if it is set as current."""
        recording = self._recording
        if recording.has_ended:
            return self
        if recording.span is None:
            self._place_here()
        begun, span = recording.span, self._span()
        recording.is_entered = True
        if not (set_current and span is begun and recording.scope and recording.scope.enter()):
            recording.leave()
            if set_current:
                recording.scope = Scope(recording.conversation, self, span)
        return self

    def end(self) -> None:
        """Send the span, with the fields as they are now. Ending it again does nothing."""
        recording = self._recording
        if recording.has_ended:
            return
        recording.has_ended = True
        while recording.open_children:
            recording.open_children.popitem()[1]._lose_parent()
        # Past the model's validation, which would add a tenth to the cost of a span.
        ended_at = self.__dict__["ended_at"] = self.ended_at or now()
        if recording.span is not None:
            self._finish(self._span(), nanoseconds(ended_at))
        self._release()

    def record_error(self, error: BaseException) -> Self:
        """Mark the step as failed, without ending it."""
        self._recording.error = error
        return self

    def set_attributes(self, attributes: dict[str, Any]) -> Self:
        self._recording.attributes.update(attributes)
        return self

    def add_event(self, name: str, attributes: dict[str, Any] | None = None, timestamp: datetime | None = None) -> Self:
        self._recording.events.append((name, attributes, nanoseconds(timestamp) if timestamp else time.time_ns()))
        return self

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A reader that stops early closes a streaming generator, and that is no failure.
        if error is not None and not isinstance(error, GeneratorExit):
            self.record_error(error)
        self.end()

    @abstractmethod
    def _subject(self) -> str:
        """What the span is named after."""

    @abstractmethod
    def _facts(self) -> dict[str, Any]:
        """The attributes that are not content. None and blank text are left out later."""

    @abstractmethod
    def _content(self) -> dict[str, Any]: ...

    @abstractmethod
    def _has_outcome(self) -> bool: ...

    def _update(self, **fields: Any) -> Self:
        for name, value in fields.items():
            if value is not None:
                setattr(self, name, value)
        return self

    def _place(self, conversation: "Conversation | None", parent: "Step | None", context: Context) -> None:
        recording = self._recording
        recording.conversation, recording.parent, recording.context = conversation, parent, context
        if parent:
            above = parent._recording
            recording.run, above.has_children = above.run, True
            if not above.has_ended:
                recording.siblings = above.open_children

    def _place_under(self, parent: "Step") -> Self:
        above = parent._recording
        if above.span is None:
            return self._place_here()
        self._place(above.conversation, parent, set_span_in_context(above.span))
        return self

    def _place_here(self) -> Self:
        """Under the current span. Outside `with`, an open LLM call or step of the same kind is a sibling."""
        scopes, context = open_scopes(), get_current()
        conversation = scopes[0].conversation if scopes else None
        parent = None
        for scope in scopes:
            if scope.step is None or scope.conversation is not conversation:
                break
            if scope.is_entered or not (type(scope.step) is type(self) or scope.step._OPERATION == "chat"):
                parent = scope.step
                break
            context = scope.outer
        span = parent._recording.span if parent else None
        if span and span.get_span_context().trace_id != get_current_span(context).get_span_context().trace_id:
            context = set_span_in_context(span, context)
        self._place(conversation, parent, context)
        return self

    def _begin(self) -> Self:
        """Start outside any `with`, once placed."""
        recording = self._recording
        recording.scope = Scope(recording.conversation, self, self._span(), is_entered=False)
        return self

    def _span(self) -> Span:
        """A span's start cannot be changed, so one that nothing refers to yet is made anew if `started_at` was."""
        recording, started_at = self._recording, self.started_at
        if recording.span and (started_at is recording.started_at or recording.is_entered or recording.has_children):
            return recording.span
        if started_at is None:
            started_at = self.__dict__["started_at"] = now()
        recording.started_at = started_at
        recording.siblings[id(self)] = self
        return recording.start(self._name(), self._KIND, nanoseconds(started_at))

    def _name(self) -> str:
        return f"{self._OPERATION} {self._subject()}".strip()

    def _finish(self, span: Span, end_ns: int) -> None:
        if not span.is_recording():
            return
        recording, name, described = self._recording, self._name(), {}
        try:
            described = self._facts()
            if recording.includes_content:
                described |= self._content()
        except Exception as error:
            # Most fields take any assignment, and a wrong one must not fail the agent.
            _log.warning("Part of `%s` was not recorded, because a field has the wrong type: %s", name, error)
        described[names.OPERATION] = self._OPERATION
        recording.finish(span, name, described, end_ns)

    def _release(self) -> None:
        recording = self._recording
        recording.leave()
        recording.context = None
        recording.siblings.pop(id(self), None)

    def _lose_parent(self) -> None:
        """A step in a `with` will end itself, and one with nothing to show may belong to a task that has yet to run."""
        recording = self._recording
        recording.siblings = outermost_steps
        outermost_steps[id(self)] = self
        if not recording.is_entered:
            self.end() if recording.error or self._has_outcome() else recording.leave()
