"""Makes one real model call out of the spans that describe it, and counts its tokens once."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnscope_collector.assembly.cost import cost_of
from turnscope_collector.normalised.step import NO_USAGE, Step, Usage

_MERGED_FIELDS = (
    "inputs",
    "outputs",
    "instructions",
    "tool_definitions",
    "provider",
    "model",
    "billing",
    "response_id",
    "previous_response_id",
    "finish_reason",
    "time_to_first_chunk_ms",
)


def total(usages: Sequence[Usage]) -> Usage:
    """Unknown stays unknown only when every figure is."""
    if len(usages) == 1:
        return usages[0]
    sums = [
        sum(filter(None, column)) if column.count(None) < len(column) else None for column in zip(*usages, strict=True)
    ]
    return Usage(*sums)


def billed(step: Step) -> Usage:
    """A step's own usage, by the conventions' rules and with a cost."""
    usage = step.usage
    if usage.cache_read_tokens or usage.cache_write_tokens:
        cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
        if usage.input_tokens is not None and cached > usage.input_tokens:
            # The emitter passed on a provider's count that leaves the cache out.
            usage = usage._replace(input_tokens=usage.input_tokens + cached)
    return Usage(*usage[:-1], cost_of(step, usage))


def one_call(outer: Step, inner: Sequence[Step]) -> tuple[Step, Usage]:
    """Merge a model span with those nested in it, which are in the order of a walk from the top."""
    if not inner:
        return outer, billed(outer)
    attempts = [step for step in inner if step.is_attempt]
    layers = [step for step in inner if not step.is_attempt]
    call = replace(outer)
    # Of several tries side by side, the last is the one that answered.
    for layer in sorted(layers, key=lambda step: -step.end_ns):
        for name in _MERGED_FIELDS:
            if not getattr(call, name) and getattr(layer, name) is not None:
                setattr(call, name, getattr(layer, name))
    counted = _outermost_with_usage(call, layers)
    if len(counted) == 1:
        # Layers repeat one another's figures, but an inner one may know more of them.
        known = zip(counted[0].usage, *(layer.usage for layer in layers if _same_count(layer, counted[0])), strict=True)
        usage = Usage(*(next((figure for figure in figures if figure is not None), None) for figures in known))
        counted = [replace(call, usage=usage)]
    if layers and not (call.error or call.outputs or counted):
        call.error = max(layers, key=lambda step: step.end_ns).error
    return call, total([billed(step) for step in (*counted, *attempts)])


def _outermost_with_usage(call: Step, layers: Sequence[Step]) -> list[Step]:
    if call.usage != NO_USAGE:
        return [call]
    with_usage = [layer for layer in layers if layer.usage != NO_USAGE]
    counted: list[Step] = []
    covered: set[str | None] = set()
    for layer in with_usage:
        if layer.parent_span_id not in covered and not (counted and _encloses(counted[-1], layer)):
            counted.append(layer)
        covered.add(layer.span_id)
    return counted


def _encloses(outer: Step, inner: Step) -> bool:
    return (
        outer.parent_span_id != inner.parent_span_id
        and outer.start_ns <= inner.start_ns <= inner.end_ns <= outer.end_ns
    )


def _same_count(one: Step, other: Step) -> bool:
    return one.usage[:2] == other.usage[:2]
