"""Finds the replies that no model span holds: in the next call's context, or in the agent's own account."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from turnscope_collector.assembly import history
from turnscope_collector.assembly.tree import Node
from turnscope_collector.normalised.message import ASSISTANT, TOOL, TOOL_CALL, Message, merged
from turnscope_collector.normalised.step import Kind, Step


def recover_tool_requests(nodes: Sequence[Node]) -> None:
    """Some producers record only a reply's words. The tools that it asked for are in the context of the next call."""
    calls = [node for node in nodes if node.step.kind is Kind.LLM]
    for node, following in pairwise(calls):
        call = node.step
        if call.error or any(reply.calls_tools for reply in call.outputs):
            continue
        replies = [said for said in added(call, following.step) if said.role == ASSISTANT]
        if any(reply.calls_tools for reply in replies):
            has_words = any(reply.text for reply in replies)
            node.step = replace(call, outputs=(merged(replies if has_words else [*call.outputs, *replies]),))


def added(call: Step, following: Step) -> Sequence[Message]:
    """What a tool loop added to one call's context to make the next one's. Empty if the next is anything else."""
    before, after = call.inputs or (), following.inputs or ()
    is_longer = 0 < len(before) < len(after)
    if is_longer and after[-1].role == TOOL and after[len(before) - 1].digest == before[-1].digest:
        return after[len(before) :]
    return ()


class Account:
    """The messages after the prompt of a run that has only tool spans, handed out in step with those."""

    def __init__(self, run: Step | None, steps: Sequence[Step]) -> None:
        own = history.own_history(run) if run and all(step.kind is Kind.TOOL for step in steps) else []
        first_reply = next((index for index, said in enumerate(own) if said.role == ASSISTANT), len(own))
        self.rest = deque(own[first_reply:])
        self._requests_left = sum(said.calls_tools for said in self.rest)
        self._awaited = 0

    def before_tool(self) -> list[Message]:
        """The messages up to the reply that asked for the next tool, unless they were handed out already."""
        due = []
        while not self._awaited and self._requests_left:
            due.append(self.rest.popleft())
            self._requests_left -= due[-1].calls_tools
            self._awaited = sum(part["type"] == TOOL_CALL for part in due[-1].parts)
        self._awaited = max(self._awaited - 1, 0)
        return due
