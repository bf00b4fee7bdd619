"""Tells what each call and each run adds to the dialogue, even where no model span holds the reply."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from turnscope_collector.assembly import history
from turnscope_collector.assembly.tree import Node
from turnscope_collector.normalised.message import ASSISTANT, RETRY, TOOL, TOOL_CALL, Message, merged
from turnscope_collector.normalised.step import Kind, Step


def recover_tool_requests(nodes: Sequence[Node]) -> None:
    """Some producers record only a reply's words. The tools that it asked for are in the context of the next call."""
    calls = [node for node in nodes if node.step.kind is Kind.LLM]
    for node, following in pairwise(calls):
        call = node.step
        if call.error or any(reply.calls_tools for reply in call.outputs):
            continue
        replies = [said for said in _added(call, following.step) if said.role == ASSISTANT]
        if any(reply.calls_tools for reply in replies):
            has_words = any(reply.text for reply in replies)
            node.step = replace(call, outputs=(merged(replies if has_words else [*call.outputs, *replies]),))


def given_since(previous: Step, call: Step) -> list[Message]:
    """What a call is the first to be given, such as the results of the tools that the previous one asked for."""
    loop = _added(previous, call)
    if sum(message.calls_tools for message in loop) > 1:
        # Parallel calls were replayed one at a time, each followed by its result.
        return [message for message in loop if message.role == TOOL]
    reply, given = history.since_last_reply(call.inputs or ())
    earlier_reply, earlier = history.since_last_reply(previous.inputs or ())
    continues = bool(reply and previous.outputs and reply.marks == previous.outputs[0].marks)
    if not continues and (reply and reply.digest) == (earlier_reply and earlier_reply.digest):
        # The same request again, after a failure or for another opinion.
        repeated = {message.digest for message in earlier}
        given = [message for message in given if message.digest not in repeated]
    # A prompt that does not answer the previous reply is the application's own, such as a classifier's.
    return given if continues else [message for message in given if message.role in (TOOL, RETRY)]


def repeats_replies(answer: Message, replies: Sequence[str], first: int, *, is_loop: bool) -> bool:
    """A run's answer is usually its last reply, or its last few joined. Its replies begin at `first`."""
    text = (answer.text or "").strip()
    if len(replies) == first:
        return not text
    last = replies[-1].strip()
    # A loop may run together all the text that it streamed, some of which no model span holds.
    is_whole_stream = is_loop and text.endswith(last) and not text.removesuffix(last)[-1:].isspace()
    if answer.is_cut or is_whole_stream:
        return True
    unmatched = "".join(text.split())
    for index in range(len(replies) - 1, first - 1, -1):
        reply = "".join(replies[index].split())
        if not (unmatched and unmatched.endswith(reply)):
            break
        unmatched = unmatched.removesuffix(reply)
    return not unmatched


def _added(call: Step, following: Step) -> Sequence[Message]:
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
