"""Read what your LLM agents said and did, as conversations, in a terminal and through SQL.

Each name loads its module when it is first used, because every command and every instrumented program imports this.
turnscope-exporter installs this file too, without the modules that read conversations.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turnscope import conversation
    from turnscope.client import connect
    from turnscope.conversation import (
        LLM,
        Conversation,
        LogResult,
        MediaAttachment,
        Message,
        SubAgent,
        Tool,
        Turn,
        Usage,
        end_conversation,
        end_llm,
        end_turn,
        get_current_conversation,
        get_current_llm,
        get_current_turn,
        log_conversation,
        log_turn,
        start_conversation,
        start_llm,
        start_subagent,
        start_tool,
        start_turn,
    )
    from turnscope.replaying.api import replay, replay_async
    from turnscope_exporter.configuration import configure, flush
    from turnscope_exporter.feedback import log_feedback
    from turnscope_schemas.errors import TurnscopeError

__all__ = [
    "LLM",
    "Conversation",
    "LogResult",
    "MediaAttachment",
    "Message",
    "SubAgent",
    "Tool",
    "Turn",
    "TurnscopeError",
    "Usage",
    "configure",
    "connect",
    "conversation",
    "end_conversation",
    "end_llm",
    "end_turn",
    "flush",
    "get_current_conversation",
    "get_current_llm",
    "get_current_turn",
    "log_conversation",
    "log_feedback",
    "log_turn",
    "replay",
    "replay_async",
    "start_conversation",
    "start_llm",
    "start_subagent",
    "start_tool",
    "start_turn",
]

_MODULES = {
    **dict.fromkeys(__all__, "turnscope.conversation"),
    "TurnscopeError": "turnscope_schemas.errors",
    "configure": "turnscope_exporter.configuration",
    "connect": "turnscope.client",
    "flush": "turnscope_exporter.configuration",
    "replay": "turnscope.replaying.api",
    "replay_async": "turnscope.replaying.api",
    "log_feedback": "turnscope_exporter.feedback",
}

_NEEDS_FULL_PACKAGE = (
    "needs the full package, but only turnscope-exporter is installed. "
    "Run `pip uninstall turnscope-exporter`, then `pip install turnscope`."
)


def _unavailable(name: str) -> object:
    """Fails only when it is called, so that `from turnscope import *` and `help(turnscope)` still work."""

    def fail(*arguments: object, **options: object) -> None:
        raise ImportError(f"turnscope.{name} {_NEEDS_FULL_PACKAGE}")

    return fail


# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            module = import_module(_MODULES[name])
        except ModuleNotFoundError as error:
            if not f"{_MODULES[name]}.".startswith(f"{error.name}."):
                raise
            return _unavailable(name)
        globals()[name] = value = module if name == "conversation" else getattr(module, name)
        return value


def __dir__() -> list[str]:
    return __all__
