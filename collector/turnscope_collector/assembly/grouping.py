"""Decides which steps make up which turn, and how they nest once plain spans are left out."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import accumulate

from turnscope_collector.assembly.copies.beside import merge_beside
from turnscope_collector.assembly.copies.nested import fold_layers
from turnscope_collector.assembly.corrections import corrected
from turnscope_collector.assembly.delegation import nest_delegates
from turnscope_collector.assembly.forest import Forest, in_time, plant
from turnscope_collector.assembly.loops import join_loops
from turnscope_collector.assembly.sessions import Sessions
from turnscope_collector.assembly.tree import RETRIEVALS, RUNS, Above, Node, Tree
from turnscope_collector.normalised.step import Kind, Step

# An inner wrapper stays only to lend its words to a call. Taking each out again copies all the steps beneath it.
_MOST_NESTED_WRAPPERS = 16


def group(steps: Mapping[str, Step]) -> list[Tree]:
    trees = _Grouping(plant(corrected(steps))).trees
    for tree in trees:
        fold_layers(tree)
    return list(filter(_is_a_turn, nest_delegates(join_loops(merge_beside(trees)))))


def _is_a_turn(tree: Tree) -> bool:
    """Guesses and retrievals alone are no turn."""

    def is_certain(node: Node) -> bool:
        is_guess = node.is_missing and not node.step.is_running
        return not (node.step.is_generic or is_guess or node.step.kind in RETRIEVALS)

    return is_certain(tree.root) or any(is_certain(node) for _, node in tree.root.walk())


class _Grouping:
    def __init__(self, forest: Forest) -> None:
        self.trees: list[Tree] = []
        self._children = forest.children
        self._sessions = Sessions(forest.children)
        self._by_call_id: dict[str, tuple[Tree, Node]] = {}
        self._strays: list[tuple[Step, str, Above]] = []
        self._missing: dict[tuple[str | None, ...], tuple[Tree, Node]] = {}
        self._missing_by_conversation: dict[str | None, list[tuple[Tree, Node]]] = defaultdict(list)
        for root in forest.roots:
            self._find_turns(root, None, lambda run: False)
        # A trace has one root. If that is a turn, nothing in the trace can be outside it.
        is_all_one_turn = len(forest.roots) == 1 and self._kind(forest.roots[0]) in RUNS
        if forest.orphans:
            # A run with nothing beneath it has called a remote agent, whose link to it may have been lost.
            clients = _Enclosing([tree for tree in self.trees if not (tree.root.children or tree.root.step.is_generic)])
            for orphan in forest.orphans:
                self._find_turns(orphan, orphan.parent_span_id, lambda run: is_all_one_turn or bool(clients.only(run)))
        if self._strays:
            self._place_strays()

    def _kind(self, step: Step) -> Kind:
        if step.kind is Kind.WRAPPER and self._sessions.holds_turns(step):
            return Kind.OTHER
        children = self._children.get(step.span_id, ()) if step.may_hold_turns else ()
        return Kind.OTHER if children and any(child.kind is Kind.WRAPPER for child in children) else step.kind

    def _find_turns(self, top: Step, missing_parent: str | None, is_in_a_turn: Callable[[Step], bool]) -> None:
        pending = [(top, Above())]
        while pending:
            step, above = pending.pop()
            above = above.down_to(step)
            kind = self._kind(step)
            if kind in RUNS and not (missing_parent and (step.outer_conversation_id or is_in_a_turn(step))):
                self._start_turn(step, above)
            elif kind is not Kind.OTHER and missing_parent:
                self._strays.append((step, missing_parent, above))
            elif kind is not Kind.OTHER:
                self._start_turn(step, above)
            else:
                pending.extend((child, above) for child in self._children.get(step.span_id, ()))

    def _start_turn(self, step: Step, above: Above) -> Tree:
        tree = Tree(Node(step, is_missing=step.is_running), above)
        self.trees.append(tree)
        self._note_run(tree, tree.root)
        self._grow(tree, tree.root, self._children.get(step.span_id, []))
        return tree

    def _grow(self, tree: Tree, top: Node, steps: list[Step]) -> None:
        """Hang these steps, and all beneath them, from `top`."""
        root = tree.root.step
        pending = [(top, step, 0) for step in reversed(steps)]
        while pending:
            parent, step, wrappers = pending.pop()
            is_inside_a_call = root.kind is Kind.LLM and step.kind is Kind.WRAPPER and step.end_ns <= root.end_ns
            if step.kind in RUNS and root.kind not in RUNS and not is_inside_a_call:
                self._start_turn(step, tree.above.down_to(step))
                continue
            tree.inside.append(step)
            wrappers += step.kind is Kind.WRAPPER
            if step.kind is not Kind.OTHER and (step.kind is not Kind.WRAPPER or wrappers <= _MOST_NESTED_WRAPPERS):
                parent.children.append(node := Node(step, is_missing=step.is_running))
                parent = node
                if step.kind is Kind.AGENT:
                    self._note_run(tree, node)
            if children := self._children.get(step.span_id):
                pending.extend([(parent, child, wrappers) for child in reversed(children)])

    def _note_run(self, tree: Tree, run: Node) -> None:
        if run.step.call_id:
            self._by_call_id.setdefault(run.step.call_id, (tree, run))

    def _place_strays(self) -> None:
        enclosing = _Enclosing([tree for tree in self.trees if tree.root.step.kind in RUNS])
        # Outer steps first, so that the turn or run that an inner one belongs to is there to be found.
        self._strays.sort(key=lambda stray: (bool(stray[0].outer_conversation_id), in_time(stray[0])))
        for step, missing_parent, above in self._strays:
            if step.call_id in self._by_call_id and step.kind not in RUNS:
                tree, parent = self._by_call_id[step.call_id]
            else:
                found = enclosing.only(step)
                tree, parent = (found, found.root) if found else self._incomplete_turn(step, missing_parent, above)
                if step.outer_conversation_id and step.kind not in RUNS:
                    parent.children.append(parent := _missing_run(step, missing_parent))
                    self._note_run(tree, parent)
            self._grow(tree, parent, [step])

    def _incomplete_turn(self, step: Step, missing_parent: str, above: Above) -> tuple[Tree, Node]:
        outer = step.outer_conversation_id
        conversation_id = outer or above.conversation_id
        key = (outer,) if outer else (step.call_id, conversation_id, above.session_id, above.chosen_conversation_id)
        if outer and len(waiting := self._missing_by_conversation[outer]) == 1:
            return waiting[0]
        if key not in self._missing:
            root = _missing_run(step, missing_parent)
            if outer:
                root.step.call_id = root.step.agent_name = None
            tree = Tree(root, above._replace(conversation_id=conversation_id))
            self.trees.append(tree)
            self._note_run(tree, root)
            self._missing[key] = tree, root
            self._missing_by_conversation[conversation_id].append((tree, root))
        return self._missing[key]


def _missing_run(first_step: Step, span_id: str) -> Node:
    step = Step(
        kind=Kind.AGENT,
        span_id=span_id,
        parent_span_id=None,
        start_ns=first_step.start_ns,
        end_ns=first_step.end_ns,
        producer=first_step.producer,
        instrumentor=first_step.instrumentor,
        service_name=first_step.service_name,
        call_id=first_step.call_id,
        agent_name=first_step.agent_name,
    )
    return Node(step, is_missing=True)


class _Enclosing:
    """Finds the only turn whose time encloses a step, without trying every turn for every step."""

    def __init__(self, trees: list[Tree]) -> None:
        trees = sorted(trees, key=lambda tree: in_time(tree.root.step))
        self._starts = [tree.root.step.start_ns for tree in trees]
        nothing: list[Tree] = []
        self._last_to_end = list(accumulate(trees, self._last_two, initial=nothing))

    @staticmethod
    def _last_two(last: list[Tree], tree: Tree) -> list[Tree]:
        return sorted([*last, tree], key=lambda each: -each.root.step.end_ns)[:2]

    def only(self, step: Step) -> Tree | None:
        candidates = self._last_to_end[bisect_right(self._starts, step.start_ns)]
        enclosing = [tree for tree in candidates if tree.root.step.end_ns >= step.end_ns]
        return enclosing[0] if len(enclosing) == 1 and not _is_another_run(step, enclosing[0]) else None


def _is_another_run(step: Step, tree: Tree) -> bool:
    """A concurrent run of another conversation can lie inside a turn's time by chance."""
    theirs = step.outer_conversation_id or step.conversation_id
    ours = tree.root.step.conversation_id
    return bool(
        step.call_id and tree.root.step.call_id and theirs and ours and theirs != ours and tree.root.step.parent_span_id
    )
