"""What every dialect provides."""

from collections.abc import Callable
from typing import NamedTuple

from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.normalised.step import Advice, Step

_CONTENT = "No message content was recorded. Unless turnscope runs with --no-content, {}."
_CONVERSATION = "Turns carry no conversation id, so only a replayed history or response id links them. To set one, {}."


def advice(
    content: str,
    conversation: str = "put gen_ai.conversation.id on the agent's span or one above it, "
    "or name an attribute of your own with --conversation-attribute",
) -> Advice:
    """Each argument ends a sentence that tells the user what to change."""
    return Advice(_CONTENT.format(content), _CONVERSATION.format(conversation))


GENERAL_ADVICE = advice("switch on the capture of messages in the instrumentation that sent them")


class Dialect(NamedTuple):
    name: str
    claims: Callable[[Span], bool]
    """Asked of every span that no earlier dialect claims, so it only looks up a few names."""
    read: Callable[[Span], Step]
    """Content that the conventions' events and log records carried is already among the span's attributes."""
    advice: Advice
    content_keys: tuple[str, ...] = ()
    """The attributes that hold what was said. `a.b` also stands for `a.b.c`."""
    session_id: Callable[[Attributes], str | None] = lambda attributes: None
    """Finds a session's id under the producer's own names, among the attributes of a span or a log record."""
    advised_scopes: tuple[str, ...] = ("",)
    """How the names of the product's own scopes begin. Others that copy its attributes do not have its settings."""
    is_verbatim: bool = False
    """Its messages are just what was said, even where one looks like a repr."""
