"""Which conversation and steps are current in this thread or task.

Without `with`, steps can end in any order and in another thread or task, where no context variable can be reset.
So a scope that cannot be unwound in the usual way is withdrawn instead: every context that holds it sees through it.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from opentelemetry.context import Context, attach, get_current
from opentelemetry.trace import INVALID_SPAN, Span, set_span_in_context

if TYPE_CHECKING:
    from turnscope_exporter.conversation import Conversation
    from turnscope_exporter.step import Step

_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("turnscope.scopes", default=())
[_SPAN_KEY] = set_span_in_context(INVALID_SPAN, Context())


class Scope:
    """Current from its creation until `close()`."""

    def __init__(
        self,
        conversation: "Conversation | None",
        step: "Step | None" = None,
        span: Span | None = None,
        is_entered: bool = True,
    ) -> None:
        self.conversation = conversation
        self.step = step
        self.is_entered = is_entered
        """False for a step that has been started, and is not in a `with`."""
        self.outer = _visible(get_current())
        """OpenTelemetry's context beneath this scope."""
        self._is_withdrawn = False
        self._token = _scopes.set((self, *open_scopes()))
        self._layer = None
        if span is not None:
            self._layer = _Layer({**self.outer, _SPAN_KEY: span})
            attach(self._layer)

    def enter(self) -> bool:
        """False if it has to be opened anew, because something else is current here."""
        scopes = _scopes.get()
        if not self._unwind():
            return False
        self._token, self.is_entered = _scopes.set(scopes), True
        return True

    def close(self) -> None:
        """Where it can be unwound, tasks that began inside it keep it, so that their late spans still join it."""
        if not self._unwind():
            self._is_withdrawn = True
            # The token holds the scopes before it, which would make a chain of every step that ever overlapped.
            del self._token
            if self._layer is not None:
                self._layer.shown_instead = _visible(self.outer)
        elif self._layer is not None:
            attach(self.outer)

    def _unwind(self) -> bool:
        for scope in _scopes.get():
            if scope is self:
                break
            if not scope._is_withdrawn:
                return False
        if self._layer is not None and _visible(get_current()) is not self._layer:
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


class _Layer(Context):
    """OpenTelemetry reads a context with `get`, and derives another from it with `copy`."""

    shown_instead: Context | None = None
    """Set when its scope is withdrawn."""

    def get(self, key: str, default: Any = None, /) -> Any:
        return dict.get(_visible(self), key, default)

    def copy(self) -> dict[str, object]:
        return dict(_visible(self))


def _visible(context: Context) -> Context:
    while type(context) is _Layer and context.shown_instead is not None:
        context = context.shown_instead
    return context
