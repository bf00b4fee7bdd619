"""Puts an agent that was used as a tool beneath that tool, where its span lies beside its caller's."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from turnscope_collector import jsontext
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.tree import RUNS, Node, Tree
from turnscope_collector.normalised.message import USER
from turnscope_collector.normalised.step import Kind, Step

# How many of the tools that began before an agent are tried as its caller.
_LATEST_TOOLS = 64


class _Found(NamedTuple):
    tree: Tree
    parent: Node | None
    node: Node


def nest_delegates(trees: list[Tree]) -> list[Tree]:
    """The trees that are left."""
    found = [_Found(tree, parent, node) for tree in trees for parent, node in [(None, tree.root), *tree.root.walk()]]
    agents = [
        each
        for each in found
        if each.node.step.kind is Kind.AGENT
        and not each.node.is_missing
        and (each.parent.step.kind in RUNS if each.parent else len(trees) > 1)
    ]
    if not agents:
        return trees
    tools = [each for each in found if each.node.step.kind is Kind.TOOL and _may_delegate(each.node)]
    tools.sort(key=lambda tool: in_time(tool.node.step))
    starts = [tool.node.step.start_ns for tool in tools]
    moved = set()
    # Latest first, so that an agent has its own delegates before it moves.
    for agent in sorted(agents, key=lambda each: in_time(each.node.step), reverse=True):
        end = bisect_right(starts, agent.node.step.start_ns)
        if not (caller := _caller(agent, tools[max(end - _LATEST_TOOLS, 0) : end])):
            continue
        if agent.parent:
            agent.parent.children.remove(agent.node)
            caller.node.children.append(agent.node)
        else:
            caller.tree.adopt(agent.tree, caller.node)
            moved.add(agent.tree)
    return [tree for tree in trees if tree not in moved]


def _may_delegate(tool: Node) -> bool:
    return not tool.step.hands_off_to and not any(child.step.kind is Kind.AGENT for child in tool.children)


def _caller(agent: _Found, tools: Sequence[_Found]) -> _Found | None:
    run = agent.node.step
    enclosing = [
        tool
        for tool in tools
        if tool.node.step.end_ns >= run.end_ns
        # A caller began first, so two turns cannot each take the other.
        and (agent.parent or (tool.tree.root.step.start_ns < run.start_ns and tool.tree.root.step.kind in RUNS))
        and (tool.tree is agent.tree if agent.parent else tool.tree is not agent.tree)
    ]
    if enclosing:
        beneath = {node for _, node in agent.node.walk()}
        enclosing = [tool for tool in enclosing if tool.node not in beneath]
    named = [tool for tool in enclosing if _is_about(tool.node.step, agent.node)]
    # Runs of different turns can overlap by chance, so there time alone is not enough.
    likely = named or (enclosing if agent.parent else [])
    return max(likely, key=lambda tool: (not tool.node.children, in_time(tool.node.step)), default=None)


def _is_about(tool: Step, agent: Node) -> bool:
    steps = [agent.step, *sorted([node.step for node in agent.children if node.step.kind is Kind.LLM], key=in_time)]
    asked = next((said.text for step in steps for said in reversed(step.inputs or ()) if said.role == USER), None)
    answer = next((said.text for step in reversed(steps) for said in reversed(step.outputs) if said.text), None)
    arguments = list(tool.arguments.values()) if type(tool.arguments) is dict else [tool.arguments]
    name = (agent.step.agent_name or "").lower().replace(" ", "_")
    return bool(
        agent.step.parent_span_id == tool.span_id
        or (answer and tool.result is not None and answer.strip() == jsontext.as_text(tool.result).strip())
        or (asked and asked in arguments)
        or (name not in ("", "agent") and name in (tool.tool_name or "").lower())
    )
