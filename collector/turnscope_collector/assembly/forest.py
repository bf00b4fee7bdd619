"""Arranges a trace's steps by parent, so that a walk from the roots meets each one once."""

from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from turnscope_collector.normalised.step import Step

in_time = attrgetter("start_ns", "end_ns", "span_id")


class Forest(NamedTuple):
    roots: list[Step]
    """Steps with no parent, and the earliest step of each parent cycle."""
    orphans: list[Step]
    """Steps whose parent has not arrived."""
    children: dict[str, list[Step]]


def plant(steps: Mapping[str, Step]) -> Forest:
    """Every list is in order of time."""
    forest = Forest([], [], {})
    ordered = sorted(steps.values(), key=in_time)
    for step in ordered:
        if step.parent_span_id is None:
            forest.roots.append(step)
        elif step.parent_span_id in steps:
            forest.children.setdefault(step.parent_span_id, []).append(step)
        else:
            forest.orphans.append(step)
    _break_cycles(steps, ordered, forest)
    return forest


def _break_cycles(steps: Mapping[str, Step], ordered: list[Step], forest: Forest) -> None:
    first_seen_from: dict[str, Step] = {}
    for start in ordered:
        path: list[Step] = []
        step: Step | None = start
        while step is not None and step.span_id not in first_seen_from:
            first_seen_from[step.span_id] = start
            path.append(step)
            step = steps.get(step.parent_span_id or "")
        if step is not None and first_seen_from[step.span_id] is start:
            earliest = min(path[[each.span_id for each in path].index(step.span_id) :], key=in_time)
            siblings = forest.children[earliest.parent_span_id or ""]
            siblings[:] = [sibling for sibling in siblings if sibling is not earliest]
            forest.roots.append(earliest)
