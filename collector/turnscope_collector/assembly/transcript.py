"""Walks a turn's tree and writes down what was said and done, each thing once and in order."""

from collections.abc import Iterator, Sequence

from turnscope_collector.assembly import history
from turnscope_collector.assembly.calls import billed, one_call
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.grouping import Node
from turnscope_collector.assembly.segment import Place, PlacedMessage, PlacedStep
from turnscope_collector.assembly.tools import ToolLedger
from turnscope_collector.neutral.message import ASSISTANT, RETRY, SYSTEM, TOOL, USER, Message, merged
from turnscope_collector.neutral.step import NO_USAGE, Kind, Step, Usage

Runs = Iterator["_Run"]
"""A run is walked by a generator, which hands over each sub-agent to be walked before it goes on."""


class Transcript:
    def __init__(self, root: Node) -> None:
        self.messages: list[PlacedMessage] = []
        self.steps: list[PlacedStep] = []
        self.usages: list[Usage] = []
        self.error_count = 0
        self.has_prompt = False
        if root.step.kind in (Kind.AGENT, Kind.WRAPPER):
            outermost = _Run(
                self, root.step, root.children, 0, is_agent=root.step.kind is Kind.AGENT and not root.is_missing
            )
        else:
            outermost = _Run(self, None, [root], 0)
        walks = [outermost.walk()]
        while walks:
            if inner := next(walks[-1], None):
                walks.append(inner.walk())
            else:
                walks.pop()


class _Run:
    """The steps of one agent or wrapper. `run` is None for calls that no agent span holds."""

    def __init__(
        self,
        transcript: Transcript,
        run: Step | None,
        nodes: list[Node],
        depth: int,
        *,
        is_agent: bool = False,
        caller_span_id: str | None = None,
    ) -> None:
        self._transcript = transcript
        self._run = run
        self._nodes = nodes if len(nodes) < 2 else sorted(nodes, key=lambda node: in_time(node.step))
        self._is_agent = is_agent
        self._caller_span_id = caller_span_id
        self._place = Place(depth, (run or nodes[0].step).agent_name, run.span_id if run and is_agent else None)
        self._calls = {
            node.step.span_id: one_call(node.step, node.inner_calls)
            for node in self._nodes
            if node.step.kind is Kind.LLM
        }
        self._tools = ToolLedger(run.decisions if run else None)
        self._previous_call: Step | None = None
        self._resumed_with: Sequence[Message] = ()

    def walk(self) -> Runs:
        transcript, run = self._transcript, self._run
        usages, errors, messages = len(transcript.usages), transcript.error_count, len(transcript.messages)
        if run and self._is_agent:
            self._place_step(run, self._caller_span_id)
        self._open()
        for node in self._nodes:
            if node.step.kind is Kind.LLM:
                yield from self._llm_call(node)
            elif node.step.kind is Kind.TOOL:
                yield from self._tool_call(node)
            else:
                yield self._agent(node, None)
        if run:
            self._close(run, messages)
            if len(transcript.usages) == usages and run.usage != NO_USAGE:
                transcript.usages.append(billed(run))
            if run.error and transcript.error_count == errors:
                transcript.error_count += 1

    def _open(self) -> None:
        first_call = next((call for call, _ in self._calls.values()), None)
        context = first_call.inputs if first_call else None
        if self._place.depth == 0 and self._transcript.has_prompt:
            return  # A handoff: the first agent took the prompt.
        if self._run and self._run.kind is Kind.WRAPPER and self._nodes and self._nodes[0].step.kind is Kind.AGENT:
            context = None
        opening = history.opening(self._run, context)
        if context and (reply := history.since_last_reply(context)[0]) and reply.calls_tools:
            self._tools.note_requests(reply, None)
        if first_call and all(message.role == TOOL for message in opening):
            self._resumed_with = opening
        else:
            self._say_all(opening, (self._run if self._is_agent and self._run else first_call or self._run))
        if self._place.depth == 0 and opening:
            self._transcript.has_prompt = True

    def _agent(self, node: Node, caller_span_id: str | None) -> "_Run":
        is_handoff = self._run is not None and self._run.kind is Kind.WRAPPER and caller_span_id is None
        depth = self._place.depth + (0 if is_handoff else 1)
        return _Run(
            self._transcript,
            node.step,
            node.children,
            depth,
            is_agent=not node.is_missing,
            caller_span_id=caller_span_id,
        )

    def _llm_call(self, node: Node) -> Runs:
        call, usage = self._calls[node.step.span_id]
        self._say_all(self._given_since(self._previous_call, call) if self._previous_call else self._resumed_with, call)
        self._say_unreported_results()
        for child in node.children:
            if child.step.kind is Kind.AGENT:
                yield self._agent(child, call.span_id)
        placed = self._place_step(call)
        placed.usage = usage
        placed.instructions = call.instructions or _system_messages(call) or getattr(self._run, "instructions", None)
        if usage != NO_USAGE:
            self._transcript.usages.append(usage)
        for reply in call.outputs:
            self._say(reply, call.span_id)
            if reply.calls_tools:
                self._tools.note_requests(reply, call.span_id)
        self._previous_call = call
        for child in node.children:
            if child.step.kind is Kind.TOOL:
                yield from self._tool_call(child)

    def _tool_call(self, node: Node) -> Runs:
        self._tools.note_call(self._place_step(node.step))
        if not node.children:
            return
        if direct := [child for child in node.children if child.step.kind is not Kind.AGENT]:
            # A model or tool that a tool calls is no part of this run's dialogue.
            yield _Run(self._transcript, None, direct, self._place.depth + 1)
        for child in sorted(node.children, key=lambda child: in_time(child.step)):
            if child.step.kind is Kind.AGENT:
                yield self._agent(child, node.step.span_id)

    def _given_since(self, previous: Step, call: Step) -> list[Message]:
        reply, given = history.since_last_reply(call.inputs or ())
        earlier_reply, earlier = history.since_last_reply(previous.inputs or ())
        continues = bool(reply and previous.outputs and reply.marks == previous.outputs[0].marks)
        if not continues and (reply and reply.digest) == (earlier_reply and earlier_reply.digest):
            # The same request again, after a failure or for another opinion.
            repeated = {message.digest for message in earlier}
            given = [message for message in given if message.digest not in repeated]
        # A prompt that does not answer the previous reply is the application's own, such as a classifier's.
        return given if continues else [message for message in given if message.role in (TOOL, RETRY)]

    def _close(self, run: Step, first_message: int) -> None:
        if run.history is not None:
            if self._calls or self._nodes:
                self._say_all([m for m in history.since_last_reply(run.history)[1] if self._is_last_result(m)], run)
            else:
                self._say_history(run, first_message)
        self._say_unreported_results()
        answer = next((output for output in reversed(run.outputs) if output.role == ASSISTANT and output.text), None)
        if answer and not self._was_said(answer, first_message):
            self._say(answer, run.span_id)

    def _is_last_result(self, message: Message) -> bool:
        return message.role == TOOL and all(part.get("id") for part in message.parts)

    def _say_history(self, run: Step, first_message: int) -> None:
        """With no LLM spans, the agent's own account is all there is."""
        own = history.own_history(run)
        if len(self._transcript.messages) > first_message:
            own = own[next((index for index, message in enumerate(own) if message.role == ASSISTANT), len(own)) :]
        self._say_all(own, run)

    def _was_said(self, answer: Message, first_message: int) -> bool:
        replies = [
            placed.message.text
            for placed in self._transcript.messages[first_message:]
            if placed.place.depth == self._place.depth and placed.message.role == ASSISTANT and placed.message.text
        ]
        words = "".join((answer.text or "").split())
        return bool(replies) and words in ("".join(replies[-1].split()), "".join("".join(replies).split()))

    def _say_unreported_results(self) -> None:
        # A call with no agent is a turn of its own, and the next such turn opens with the results.
        if self._run:
            for results, span_id in self._tools.unreported():
                self._say(results, span_id)

    def _say_all(self, messages: Sequence[Message], source: Step | None) -> None:
        for message in messages:
            if source and (said := self._tools.report(message) if message.role == TOOL else message):
                self._say(said, source.span_id)

    def _say(self, message: Message, span_id: str) -> None:
        self._transcript.messages.append(PlacedMessage(message, self._place, span_id))
        if message.role == USER and self._place.depth == 0:
            self._transcript.has_prompt = True

    def _place_step(self, step: Step, cause_span_id: str | None = None) -> PlacedStep:
        transcript = self._transcript
        transcript.steps.append(placed := PlacedStep(step, self._place, len(transcript.messages) + 1, cause_span_id))
        if step.error and step.kind is not Kind.AGENT:
            transcript.error_count += 1
        return placed


def _system_messages(call: Step) -> Message | None:
    found = [message for message in call.inputs or () if message.role == SYSTEM and message.text]
    return merged(found) if found else None
