"""What each format gives to the registry."""

from collections.abc import Callable
from typing import Any, NamedTuple

from turnscope_collector.decode.records import Batch

MOST_REPLAYED_BYTES = 32 << 20
"""Spans repeat the history, which is quadratic. Past this, only those that linking needs repeat earlier turns."""


class Format(NamedTuple):
    description: str
    """Follows "expected" in the message for a file of no known format."""
    claims: Callable[[Any], bool]
    """Takes any parsed JSON value, and looks only at its outline."""
    read: Callable[[Any], Batch]
    """Raises `InvalidInputError`."""
