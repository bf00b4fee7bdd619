"""The steps of the spans that were read lately, so that deriving a trace reads only what is new in it."""

from collections.abc import Mapping

from msgspec import Struct

from turnscope_collector.normalised.step import Step
from turnscope_collector.store.rows import SpanRow

_MOST_BYTES = 24 * 2**20
_STEP_BYTES = 1500
_KEY_BYTES = 8
# A smaller trace that has its root is very likely whole, and is cheap to read again if it is not.
_MANY_STEPS = 50


class _Trace(Struct):
    steps: dict[str, Step] = {}
    fragments: set[int] = set()
    size: int = 0


class StepCache:
    """Holds what each span says without its log records. Only the writer's thread may use it."""

    def __init__(self) -> None:
        self._traces: dict[int, _Trace] = {}
        self._size = 0

    def get(self, trace_key: int) -> dict[str, Step]:
        """By span id. Assembly changes steps, so it must be given copies."""
        return dict(trace.steps) if (trace := self._traces.get(trace_key)) else {}

    def add(self, trace_key: int, row: SpanRow, step: Step, contents: Mapping[int, bytes]) -> None:
        """The first copy of a span stands, as in the facts."""
        self._traces[trace_key] = trace = self._traces.pop(trace_key, None) or _Trace()
        if row.span_id in trace.steps:
            return
        # Steps share the messages that they repeat.
        new = set(row.content_keys) - trace.fragments
        size = _STEP_BYTES + len(row.attributes) + len(row.events or "") + _KEY_BYTES * len(row.content_keys)
        size += sum([len(contents[key]) for key in new])
        trace.steps[row.span_id] = step
        trace.fragments |= new
        trace.size += size
        self._size += size
        while self._size > _MOST_BYTES:
            self._drop(next(iter(self._traces)))

    def drop_if_whole(self, trace_key: int) -> None:
        steps = trace.steps.values() if (trace := self._traces.get(trace_key)) else ()
        if len(steps) < _MANY_STEPS and any(step.parent_span_id is None for step in steps):
            self._drop(trace_key)

    def _drop(self, trace_key: int) -> None:
        self._size -= self._traces.pop(trace_key).size
