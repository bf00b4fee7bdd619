"""The spans that have started and not ended, for as long as something announces them."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any
from weakref import ref

Describe = Callable[[], Mapping[str, Any]]


class OpenSpan:
    __slots__ = ("announced_at", "describe", "opened_at", "span")

    def __init__(self, span: Any) -> None:
        self.span = ref(span)
        """Weak, so that a span which is dropped without being ended is not announced for ever."""
        self.opened_at = time.monotonic()
        self.announced_at: float | None = None
        self.describe: Describe | None = None
        """Gives the attributes of a span that gets them only as it ends."""


are_announced = False
by_id: dict[int, OpenSpan] = {}
has_any = threading.Event()


def add(span: Any) -> None:
    by_id[span.context.span_id] = OpenSpan(span)
    if not has_any.is_set():
        has_any.set()


def describe_with(span_id: int, describe: Describe) -> None:
    if found := by_id.get(span_id):
        found.describe = describe
