"""Counts what a call used, and what it cost."""

from collections.abc import Sequence

from turnscope_collector.assembly.cost import cost_of
from turnscope_collector.assembly.tree import Node
from turnscope_collector.normalised.step import Step, Usage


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
    if usage.input_tokens is not None and usage.cached_tokens > usage.input_tokens:
        # The emitter passed on a provider's count that leaves the cache out.
        usage = usage._replace(input_tokens=usage.input_tokens + usage.cached_tokens)
    return Usage(*usage[:-1], cost_of(step, usage))


def billed_with_attempts(call: Node) -> Usage:
    return total([billed(call.step), *map(billed, call.attempts)])
