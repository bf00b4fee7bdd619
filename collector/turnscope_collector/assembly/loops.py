"""Makes turns of the steps that no agent span holds. A model call begins a turn, unless it carries on a tool loop."""

from msgspec.structs import replace

from turnscope_collector.assembly import history
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.tree import RETRIEVALS, RUNS, Node, Tree
from turnscope_collector.normalised.message import RETRY, TOOL, TOOL_CALL, USER
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step

_ASKS_FOR_TOOLS = ("tool_call", "tool_calls", "tool-calls", "tool_use", "function_call")


class _Loop:
    def __init__(self, first: Tree) -> None:
        self.first = first
        self.trees = [first]
        self.call = first.root.step
        """The latest model call."""
        self.has_run_a_tool = False
        """Since that call."""

    def tree(self) -> Tree:
        steps = [tree.root.step for tree in self.trees]
        if all(step.kind is Kind.TOOL and step.start_ns >= steps[0].start_ns for step in steps[1:]):
            for tree in self.trees[1:]:
                self.first.adopt(tree, self.first.root)
            return self.first
        # The turn keeps the id of its first call, whatever arrives later.
        head = replace(
            self.first.root.step,
            kind=Kind.WRAPPER,
            start_ns=min([step.start_ns for step in steps]),
            end_ns=max([step.end_ns for step in steps]),
            error=None,
            inputs=None,
            outputs=(),
            instructions=None,
            usage=NO_USAGE,
        )
        whole = Tree(Node(head), self.first.above)
        for tree in self.trees:
            _add_to_run(whole, tree)
        return whole


def join_loops(trees: list[Tree]) -> list[Tree]:
    """A tool belongs to the call before it. A retrieval belongs to the turn round it, else to the next one."""
    if len(trees) < 2:
        return trees
    joining = _Joining()
    for tree in sorted(trees, key=lambda tree: in_time(tree.root.step)):
        joining.add(tree)
    return joining.finish()


class _Joining:
    def __init__(self) -> None:
        self._runs: list[Tree] = []
        self._loops: list[_Loop] = []
        self._alone: list[Tree] = []
        self._waiting: list[Tree] = []
        """Steps that came before any call, and prepare the next."""
        self._by_clue: dict[tuple[str, str | None], _Loop] = {}
        self._latest: _Loop | None = None

    def add(self, tree: Tree) -> None:
        step = tree.root.step
        if _is_retrieval(tree):
            if self._runs and self._runs[-1].root.step.end_ns >= step.end_ns:
                _add_to_run(self._runs[-1], tree)
            else:
                self._waiting.append(tree)
        elif step.kind in RUNS:
            for earlier in self._take_waiting(tree, with_tools=False):
                _add_to_run(tree, earlier)
            self._runs.append(tree)
        elif step.kind is Kind.LLM:
            self._add_call(tree)
        elif loop := self._loop_of(tree, [step.tool_call_id]):
            loop.trees.append(tree)
            loop.has_run_a_tool = True
        else:
            self._waiting.append(tree)

    def finish(self) -> list[Tree]:
        for tree in self._waiting:
            if _is_retrieval(tree) and self._latest:
                self._latest.trees.append(tree)
            elif _is_retrieval(tree) and self._runs:
                _add_to_run(self._runs[-1], tree)
            else:
                self._alone.append(tree)
        return self._runs + [loop.tree() for loop in self._loops] + self._alone

    def _add_call(self, tree: Tree) -> None:
        call = tree.root.step
        given = history.since_last_reply(call.inputs or ())[1]
        loop = self._loop_of(tree, [part.get("id") for said in given if said.role == TOOL for part in said.parts])
        if loop and _carries_on(loop, call):
            loop.trees.append(tree)
        else:
            self._loops.append(loop := _Loop(tree))
        loop.trees += self._take_waiting(tree, with_tools=True)
        loop.call, loop.has_run_a_tool = call, any(child.step.kind is Kind.TOOL for child in tree.root.children)
        asked = [part.get("id") for reply in call.outputs for part in reply.parts if part["type"] == TOOL_CALL]
        for clue in [("parent", call.parent_span_id), *[("call", call_id) for call_id in asked]]:
            self._by_clue[clue] = loop
        self._latest = loop

    def _loop_of(self, tree: Tree, tool_call_ids: list[str | None]) -> _Loop | None:
        """Loops that run at the same time are told apart by their tool calls, or by the spans above them."""
        clues = [*[("call", each) for each in tool_call_ids if each], ("parent", tree.root.step.parent_span_id)]
        loop = next(filter(None, map(self._by_clue.get, clues)), self._latest)
        return loop if loop and _may_join(loop.first, tree) else None

    def _take_waiting(self, tree: Tree, with_tools: bool) -> list[Tree]:
        taken: list[Tree] = []
        for each in self._waiting:
            is_beside = with_tools and each.root.step.parent_span_id == tree.root.step.parent_span_id
            (taken if (is_beside or _is_retrieval(each)) and _may_join(each, tree) else self._alone).append(each)
        self._waiting = []
        return taken


def _carries_on(loop: _Loop, call: Step) -> bool:
    previous = loop.call
    asked_for_tools = any(reply.calls_tools for reply in previous.outputs) or (
        (previous.finish_reason or "").lower() in _ASKS_FOR_TOOLS
    )
    if not (given := history.since_last_reply(call.inputs or ())[1]):
        return asked_for_tools or loop.has_run_a_tool
    if given[-1].role != USER:
        return given[-1].role in (TOOL, RETRY)
    if asked_for_tools and given[0].role == TOOL:
        # The application added a reminder after the results.
        return True
    if previous.error:
        is_after = call.start_ns >= previous.end_ns
        return is_after and [said.digest for said in previous.inputs or ()] == [s.digest for s in call.inputs or ()]
    # A model that names its tools in plain text is given their results as a user's message.
    return loop.has_run_a_tool and bool(previous.outputs) and not asked_for_tools


def _may_join(one: Tree, other: Tree) -> bool:
    ours, theirs = one.above.stated_id, other.above.stated_id
    return not (ours and theirs) or ours == theirs


def _is_retrieval(tree: Tree) -> bool:
    """Also a span of no certain kind that holds nothing else."""
    root = tree.root
    if root.step.kind is Kind.WRAPPER and root.step.is_generic and root.children:
        return all(child.step.kind in RETRIEVALS and not _holds_calls(child) for child in root.children)
    return root.step.kind in RETRIEVALS


def _holds_calls(node: Node) -> bool:
    return any(inner.step.kind is Kind.LLM for _, inner in node.walk())


def _add_to_run(run: Tree, tree: Tree) -> None:
    if tree.root.step.kind is Kind.WRAPPER:
        run.root.children += tree.root.children
        run.inside += tree.inside
    else:
        run.adopt(tree, run.root)
