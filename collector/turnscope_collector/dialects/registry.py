"""Finds the dialect of a span and reads it."""

from collections.abc import Sequence
from functools import lru_cache

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects import logfire, pydantic_ai, standard, weave
from turnscope_collector.neutral.step import Kind, Step

DIALECTS = (logfire.DIALECT, pydantic_ai.DIALECT, weave.DIALECT, standard.DIALECT)
"""The first that claims a span reads it. The last claims every span."""

_CONTENT_KEYS = tuple(prefix for dialect in DIALECTS for prefix in dialect.content_keys)


@lru_cache(4096)
def is_content(key: str) -> bool:
    return key.startswith(_CONTENT_KEYS)


def read_step(span: Span, logs: Sequence[Log] = (), conversation_attribute: str | None = None) -> Step:
    """Never raises: a span that its dialect cannot read keeps its place in the trace, and says why in `problem`."""
    try:
        for dialect in DIALECTS:
            if dialect.claims(span):
                break
        step = dialect.read(span, logs)
    except Exception as error:
        step = standard.bare_step(span, Kind.OTHER)
        step.problem = f"the {dialect.name} dialect could not read it: {type(error).__name__}: {error}"
    step.producer = dialect.name
    if step.kind is not Kind.TOOL:
        step.attributes = {key: value for key, value in span.attributes.items() if not is_content(key)}
    return step
