"""Walks a turn's tree and writes down what was said and done, each thing once and in order."""

from collections.abc import Iterable, Iterator, Sequence

from turnscope_collector.assembly import history
from turnscope_collector.assembly.calls import billed, billed_with_attempts
from turnscope_collector.assembly.dialogue import Dialogue
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.replies import Account, given_since, recover_tool_requests, repeats_replies
from turnscope_collector.assembly.segment import Place
from turnscope_collector.assembly.tools import ToolLedger
from turnscope_collector.assembly.tree import RETRIEVALS, RUNS, Node
from turnscope_collector.normalised.message import ASSISTANT, TOOL, Message
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step, Usage

Runs = Iterator["_Run"]
"""A run is walked by a generator, which hands over each sub-agent to be walked before it goes on."""


def read_dialogue(root: Node) -> Dialogue:
    dialogue = Dialogue()
    if root.step.kind in RUNS:
        outermost = _Run(
            dialogue, root.step, root.children, 0, is_agent=root.step.kind is Kind.AGENT and not root.is_missing
        )
    else:
        outermost = _Run(dialogue, None, [root], 0)
    dialogue.outermost_place = outermost.place
    walks = [outermost.walk()]
    while walks:
        if inner := next(walks[-1], None):
            walks.append(inner.walk())
        else:
            walks.pop()
    return dialogue


class _Run:
    """The steps of one agent or wrapper. `run` is None for calls that no agent span holds."""

    def __init__(
        self,
        dialogue: Dialogue,
        run: Step | None,
        nodes: list[Node],
        depth: int,
        *,
        is_agent: bool = False,
        caller_span_id: str | None = None,
        is_main: bool = False,
        handed_over: ToolLedger | None = None,
    ) -> None:
        """A main run speaks for the turn. `handed_over` is the ledger of the run that this one takes over from."""
        self._dialogue = dialogue
        self._run = run
        self._nodes = nodes if len(nodes) < 2 else sorted(nodes, key=lambda node: in_time(node.step))
        self._is_agent = is_agent
        self._caller_span_id = caller_span_id
        self.place = Place(depth, (run or nodes[0].step).agent_name, run.span_id if run and is_agent else None)
        recover_tool_requests(self._nodes)
        self._speakers = [node.step for node in self._nodes if node.step.kind not in RETRIEVALS]
        self._account = Account(run, self._speakers)
        self._is_main = is_main or depth == 0
        # A run that says nothing and only starts other agents, such as a pipeline, leaves the talking to them.
        self._only_delegates = bool(is_agent and run and not (run.inputs or run.outputs or run.history)) and all(
            step.kind is Kind.AGENT for step in self._speakers
        )
        self._is_handoff = handed_over is not None
        self._tools = handed_over or ToolLedger()
        if run and run.decisions:
            self._tools.note_decisions(run.decisions)
        self._successors: set[str | None] = set()
        self._previous_call: Step | None = None
        self._resumed_with: Sequence[Message] = ()

    def walk(self) -> Runs:
        dialogue, run = self._dialogue, self._run
        usages = len(dialogue.usages) + dialogue.calls_elsewhere
        errors, messages = dialogue.error_count, len(dialogue.messages)
        replies = len(dialogue.replies[self.place.depth])
        if run and self._is_agent:
            dialogue.add_step(run, self.place, self._caller_span_id)
        self._open()
        for node in self._nodes:
            if node.step.kind is Kind.LLM:
                yield from self._llm_call(node)
            elif node.step.kind is Kind.TOOL:
                self._say_account(self._account.before_tool())
                yield from self._tool_call(node)
            elif node.step.kind in RETRIEVALS:
                yield from self._retrieval(node)
            else:
                yield self._agent(node, None)
        if run:
            self._close(run, messages, replies)
            if len(dialogue.usages) + dialogue.calls_elsewhere == usages and run.usage != NO_USAGE:
                dialogue.usages.append(billed(run))
            if run.error and dialogue.error_count == errors:
                dialogue.error_count += 1

    def _open(self) -> None:
        """Writes down what the run was given to start with."""
        dialogue = self._dialogue
        first_call = next((step for step in self._speakers if step.kind is Kind.LLM), None)
        context = (first_call.inputs or history.first_prompted_context(self._speakers)) if first_call else None
        if self._is_handoff and (dialogue.prompt or self.place.depth):
            # The first agent took the prompt. What is new is the result of the tool that handed over.
            self._resumed_with = list(filter(self._tools.awaits, history.since_last_reply(context or ())[1]))
            return
        opening = self._opening(context)
        if first_call and all(message.role == TOOL for message in opening):
            self._resumed_with = opening
        elif source := self._run if self._is_agent else first_call or self._run:
            self._say_opening(opening, source)
        if self._is_main and opening:
            dialogue.prompt = dialogue.prompt or opening[-1]

    def _opening(self, context: Sequence[Message] | None) -> list[Message]:
        run = self._run
        if run and run.kind is Kind.WRAPPER and self._speakers and self._speakers[0].kind is Kind.AGENT:
            # The wrapper's own model calls come after its first agent, so they do not hold the prompt.
            return history.opening(run, None)
        if context and (reply := history.since_last_reply(context)[0]) and reply.calls_tools:
            # An earlier turn asked for tools, and this one may bring their results.
            self._tools.note_requests(reply, None)
        return history.opening(run, context)

    def _say_opening(self, opening: list[Message], source: Step) -> None:
        prompt = self._dialogue.prompt
        is_inner_speaker = self._is_main and self.place.depth > 0
        if is_inner_speaker and prompt is None:
            # The user spoke to the turn, not to the agent inside it that first heard the words.
            for message in opening:
                self._say(message, source.span_id, self._dialogue.outermost_place)
            return
        repeats_prompt = self._is_main and prompt and [message.text for message in opening] == [prompt.text]
        if not repeats_prompt:
            self._say_all(opening, source)

    def _agent(self, node: Node, caller_span_id: str | None) -> "_Run":
        is_beside = self._run is not None and self._run.kind is Kind.WRAPPER and caller_span_id is None
        is_handoff = is_beside or node.step.agent_name in self._successors
        return _Run(
            self._dialogue,
            node.step,
            node.children,
            self.place.depth + (0 if is_handoff else 1),
            is_agent=not node.is_missing,
            caller_span_id=caller_span_id,
            is_main=self._is_main and (is_handoff or self._only_delegates),
            handed_over=self._tools if is_handoff else None,
        )

    def _llm_call(self, node: Node) -> Runs:
        call, usage = node.step, billed_with_attempts(node)
        self._say_all(given_since(self._previous_call, call) if self._previous_call else self._resumed_with, call)
        self._say_unreported_results()
        self._say_all(call.asides, call)
        # Some producers keep the model's span open while its reply is acted on.
        node.children.sort(key=lambda child: in_time(child.step))
        tools = [child for child in node.children if child.step.kind is Kind.TOOL]
        agents = [child for child in node.children if child.step.kind is Kind.AGENT]
        successors = {tool.step.hands_off_to for tool in tools if tool.step.hands_off_to}
        if others := [child for child in node.children if child.step.kind not in (Kind.TOOL, Kind.AGENT)]:
            yield _Run(self._dialogue, None, others, self.place.depth + 1)
        for agent in agents:
            if agent.step.agent_name not in successors:
                yield self._agent(agent, call.span_id)
        if tools and any(reply.text for reply in call.outputs) and not any(said.calls_tools for said in call.outputs):
            # The span lies round a whole loop, and its reply is the last.
            for tool in tools:
                yield from self._tool_call(tool)
            self._say_unreported_results()
            tools = []
        self._count_call(call, usage)
        for reply in call.outputs:
            self._say(reply, call.span_id)
            if reply.calls_tools:
                self._tools.note_requests(reply, call.span_id)
        self._previous_call = call
        for tool in tools:
            yield from self._tool_call(tool)
        for agent in agents:
            if agent.step.agent_name in successors:
                yield self._agent(agent, None)

    def _count_call(self, call: Step, usage: Usage) -> None:
        if self._is_main and not call.is_background:
            self._dialogue.main_calls.append(call)
        if call.is_counted_elsewhere:
            self._dialogue.calls_elsewhere += 1
            return
        placed = self._dialogue.add_step(call, self.place)
        placed.usage = usage
        placed.instructions = (
            call.instructions or history.system_messages(call) or getattr(self._run, "instructions", None)
        )
        if usage != NO_USAGE:
            self._dialogue.usages.append(usage)

    def _retrieval(self, node: Node) -> Runs:
        placed = self._dialogue.add_step(node.step, self.place)
        if node.step.kind is Kind.EMBEDDING and node.step.usage != NO_USAGE:
            placed.usage = billed(node.step)
            self._dialogue.embedding_usages.append(placed.usage)
        yield from self._inner_steps(node)

    def _tool_call(self, node: Node) -> Runs:
        self._tools.note_call(self._dialogue.add_step(node.step, self.place))
        if node.step.hands_off_to:
            self._successors.add(node.step.hands_off_to)
        if node.children:
            yield from self._inner_steps(node)

    def _inner_steps(self, node: Node) -> Runs:
        if direct := [child for child in node.children if child.step.kind is not Kind.AGENT]:
            # A model or tool that a tool calls is no part of this run's dialogue.
            yield _Run(self._dialogue, None, direct, self.place.depth + 1)
        for child in sorted(node.children, key=lambda child: in_time(child.step)):
            if child.step.kind is Kind.AGENT:
                yield self._agent(child, node.step.span_id)

    def _close(self, run: Step, first_message: int, first_reply: int) -> None:
        if run.history is not None:
            if self._speakers:
                self._say_account(self._account.rest)
                self._say_all(history.last_results(run.history), run)
            else:
                self._say_history(run, first_message)
        self._say_unreported_results()
        self._say_all(run.asides, run)
        answer = next((output for output in reversed(run.outputs) if output.role == ASSISTANT and output.text), None)
        replies = self._dialogue.replies[self.place.depth]
        if answer and not repeats_replies(answer, replies, first_reply, is_loop=len(self._speakers) > 1):
            self._say(answer, run.span_id)

    def _say_history(self, run: Step, first_message: int) -> None:
        """With no LLM spans, the agent's own account is all there is."""
        own = history.own_history(run)
        if len(self._dialogue.messages) > first_message:
            own = own[next((index for index, message in enumerate(own) if message.role == ASSISTANT), len(own)) :]
        self._say_all(own, run)

    def _say_account(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.role == ASSISTANT:
                self._say_unreported_results()
                self._tools.note_requests(message, None)
            self._say_all([message], self._run)

    def _say_unreported_results(self) -> None:
        # A call with no agent is a turn of its own, and the next such turn opens with the results.
        if self._run:
            for results, span_id in self._tools.unreported():
                self._say(results, span_id)

    def _say_all(self, messages: Sequence[Message], source: Step | None) -> None:
        for message in messages:
            if source and (said := self._tools.report(message) if message.role == TOOL else message):
                self._say(said, source.span_id)

    def _say(self, message: Message, span_id: str, place: Place | None = None) -> None:
        self._dialogue.add_message(message, place or self.place, span_id, is_main=self._is_main)
