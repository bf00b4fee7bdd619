"""What every dialect provides."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.neutral.step import Step


class Dialect(NamedTuple):
    name: str
    claims: Callable[[Span], bool]
    read: Callable[[Span, Sequence[Log]], Step]
    """Reads a span with its log records, which are in order."""
    content_keys: tuple[str, ...] = ()
    """Prefixes of the attributes that hold what was said."""
