"""Which conversation and steps are current in this thread or task.

Without `with`, steps can end in any order and in another thread or task, where no context variable can be reset.
So a scope that cannot be reset is marked as withdrawn instead, and every context that still holds it skips it.
"""

from contextvars import ContextVar
from typing import Any, Protocol

from opentelemetry.context import Context, attach, get_current
from opentelemetry.trace import INVALID_SPAN, Span, set_span_in_context

_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("turnscope.scopes", default=())
[_SPAN_KEY] = set_span_in_context(INVALID_SPAN, Context())


class ConversationSettings(Protocol):
    """What a step reads of its conversation."""

    conversation_id: str
    conversation_name: str
    include_content: bool
    attributes: dict[str, Any]


class Scope:
    """Current from its creation until `close()`."""

    def __init__(
        self,
        conversation: ConversationSettings | None,
        step: object = None,
        span: Span | None = None,
        is_entered: bool = True,
    ) -> None:
        self.conversation = conversation
        self.step = step
        self.is_entered = is_entered
        """False for a step that has been started, and is not in a `with`."""
        self.outer = _effective(get_current())
        """OpenTelemetry's context beneath this scope."""
        self._is_withdrawn = False
        self._token = _scopes.set((self, *open_scopes()))
        self._context = None
        if span is not None:
            self._context = _WithdrawableContext({**self.outer, _SPAN_KEY: span})
            attach(self._context)

    def enter(self) -> bool:
        """Mark the step as being in a `with`. False if another scope is current here, so that a new one is needed."""
        scopes = _scopes.get()
        if not self._unwind():
            return False
        self._token, self.is_entered = _scopes.set(scopes), True
        return True

    def close(self) -> None:
        """Unless it has to be withdrawn, tasks that began inside it keep it, so that their late spans still join it."""
        if not self._unwind():
            self._is_withdrawn = True
            # The token refers to the earlier scopes, and would keep every step that ever overlapped in memory.
            del self._token
            if self._context is not None:
                self._context.replacement = _effective(self.outer)
        elif self._context is not None:
            attach(self.outer)

    def _unwind(self) -> bool:
        """Restore the scopes that were open before it. Possible only if it is innermost, in the task that opened it."""
        for scope in _scopes.get():
            if scope is self:
                break
            if not scope._is_withdrawn:
                return False
        if self._context is not None and _effective(get_current()) is not self._context:
            return False
        try:
            _scopes.reset(self._token)
        except ValueError:
            # It was opened in another thread or task.
            return False
        return True


def open_scopes() -> list[Scope]:
    """Innermost first."""
    return [scope for scope in _scopes.get() if not scope._is_withdrawn]


class _WithdrawableContext(Context):
    """OpenTelemetry reads a context with `get`, and derives another from it with `copy`."""

    replacement: Context | None = None
    """Set when its scope is withdrawn."""

    def get(self, key: str, default: Any = None, /) -> Any:
        return dict.get(_effective(self), key, default)

    def copy(self) -> dict[str, object]:
        return dict(_effective(self))


def _effective(context: Context) -> Context:
    while type(context) is _WithdrawableContext and context.replacement is not None:
        context = context.replacement
    return context
