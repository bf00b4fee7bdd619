"""Merges the records of one event that lie in one trace, but not one inside the other."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from turnscope_collector.assembly.copies.matching import Pair, candidates, same_events, sighting
from turnscope_collector.assembly.copies.merging import merged
from turnscope_collector.assembly.tree import RUNS, Node, Tree
from turnscope_collector.normalised.step import Kind


class _Place(NamedTuple):
    tree: Tree
    node: Node
    parent: "_Place | None"
    run: Node | None
    depth: int


def merge_beside(trees: list[Tree]) -> list[Tree]:
    """The trees that are left. A run whose calls were all copies is a copy too, and its other steps move over."""
    nodes = [node for tree in trees for node in tree.nodes() if node.step.kind not in RUNS]
    steps = [node.step for node in nodes]
    ids = [step.response_id for step in steps if step.response_id]
    if len({(step.instrumentor, step.is_relay, step.is_generic) for step in steps}) < 2 and len(ids) == len(set(ids)):
        return trees
    places = _places(trees)
    kept_for = _merge_copies([places[node] for node in nodes])
    if not kept_for:
        return trees
    heirs = _heirs(places, kept_for)
    for node in places:
        node.children = [child for child in node.children if child not in heirs]
    for node, heir in heirs.items():
        passed = {node}
        while heir.node in heirs and heir.node not in passed:
            passed.add(heir.node)
            heir = heirs[heir.node]
        heir.node.children += node.children
        if (tree := places[node].tree).root is node:
            heir.tree.inside += [node.step, *tree.inside]
    return [tree for tree in trees if tree.root not in heirs]


def _places(trees: Sequence[Tree]) -> dict[Node, _Place]:
    places: dict[Node, _Place] = {}
    for tree in trees:
        places[tree.root] = _Place(tree, tree.root, None, None, 0)
        for parent, node in tree.root.walk():
            above = places[parent]
            places[node] = _Place(tree, node, above, parent if parent.step.kind in RUNS else above.run, above.depth + 1)
    return places


def _rank(place: _Place) -> tuple[object, ...]:
    """The record to keep is the one that its own framework put in a run, which knows whose step it is."""
    root, run, step = place.tree.root, (place.run or place.node).step, place.node.step
    return (
        root.step.kind in RUNS,
        not root.is_missing,
        (root.step.end_ns - root.step.start_ns, root.step.span_id),
        not (step.is_relay or step.is_generic),
        place.run is not None and run.instrumentor == step.instrumentor,
        place.depth,
        place.run is not None and run.span_id,
        bool(step.inputs or step.outputs),
        step.end_ns - step.start_ns,
        step.span_id,
    )


def _merge_copies(places: Sequence[_Place]) -> dict[Node, _Place]:
    """For each copy, the record that now stands for it."""
    ranked = sorted(places, key=_rank)

    def is_allowed(pair: Pair) -> bool:
        one, other = (ranked[each.rank] for each in pair)
        has_one_id = pair[0].event_id is not None and pair[0].event_id == pair[1].event_id
        # A step that runs a sub-agent is at the same time as that agent's steps, and is none of them.
        return one.node.step.kind is other.node.step.kind and (has_one_id or not _is_nested(one, other))

    sightings = [sighting(place.node.step, 0, place.run is not None, rank) for rank, place in enumerate(ranked)]
    kept_for = {}
    for event in same_events(candidates(sightings, in_one_trace=True), is_allowed):
        records = [ranked[each.rank] for each in event]
        kept = min((each for each in records if _is_nested(each, records[0])), key=lambda each: each.depth)
        for copy in (each for each in records if each is not kept):
            kept.node.step = merged(kept.node.step, copy.node.step, copy.tree.above.stated_id)
            kept.node.attempts = kept.node.attempts or copy.node.attempts
            kept_for[copy.node] = kept
    return kept_for


def _is_nested(one: _Place, other: _Place) -> bool:
    outer, inner = sorted((one, other), key=lambda place: place.depth)
    while inner.parent and inner.depth > outer.depth:
        inner = inner.parent
    return inner is outer


def _heirs(places: dict[Node, _Place], kept_for: dict[Node, _Place]) -> dict[Node, _Place]:
    """For each node that goes, the one that takes its children."""
    heirs = {}
    own_calls: Counter[Node] = Counter()
    moved_to: dict[Node, _Place] = {}
    for node, place in reversed(places.items()):
        if kept := kept_for.get(node):
            is_bare_call = place.parent is None and node.step.kind is Kind.LLM
            heirs[node] = (kept.parent or kept) if is_bare_call else kept
            if node.step.kind is Kind.LLM:
                moved_to[node] = kept.parent or kept
        elif node.step.kind is Kind.LLM:
            own_calls[node] += 1
        elif node in moved_to and not own_calls[node] and node.step.kind in RUNS:
            heirs[node] = moved_to[node]
        if place.parent:
            own_calls[place.parent.node] += own_calls[node]
            if node in moved_to and place.parent.node not in kept_for:
                moved_to[place.parent.node] = moved_to[node]
    return heirs
