"""Lays runs out as the steps that assembly reads.

Where a step has no span, its id is a hash of what its source calls it, so it stays the same while a session grows.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from xxhash import xxh3_64_hexdigest

from turnscope_collector.dialects.assistants.assistant import Assistant
from turnscope_collector.dialects.assistants.runs import Call, Run, Tool
from turnscope_collector.dialects.values import mapping, text
from turnscope_collector.normalised.message import ASSISTANT, TOOL_CALL, message
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas.attributes import AGENT_VERSION, BRANCH, PROJECT


def steps_of(assistant: Assistant, runs: Sequence[Run]) -> Iterator[tuple[str, Step]]:
    """Each step, with the id of its trace."""
    turns, agents = _with_callers(sorted(runs, key=lambda run: (run.start_ns, run.turn_id or "", run.agent_id or "")))
    titles = {turn.session_id: turn.title for turn in turns if turn.title and not turn.turn_id}
    for turn in turns:
        if turn.prompt or turn.calls or turn.tools or agents[turn]:
            turn.title = turn.title or titles.get(turn.session_id)
            trace_id = turn.trace_id or assistant.trace_id(turn.session_id)
            for step in _Layout(assistant, turn).steps(agents):
                yield trace_id, step


def _with_callers(runs: Sequence[Run]) -> tuple[list[Run], dict[Run, list[tuple[Run, Tool | None]]]]:
    """The turns, and the sub-agents that each run started, each with the tool that started it."""
    turns = [run for run in runs if not run.agent_id]
    by_turn_id = {turn.turn_id: turn for turn in turns}
    starts = [turn.start_ns for turn in turns]
    named = {name for run in runs for name in (run.caller_id, run.agent_id) if name}
    # Only a run that is placed already can be a caller, so no agent ends up beneath itself.
    callers = [(turn, tool) for turn in turns for tool in turn.tools if _may_start(tool, named)]
    agents: dict[Run, list[tuple[Run, Tool | None]]] = defaultdict(list)
    for agent in (run for run in runs if run.agent_id):
        if caller := _caller(agent, callers, named):
            callers.remove(caller)
            agent.agent_name = agent.agent_name or _requested_name(caller[1])
            agents[caller[0]].append((agent, caller[1]))
        else:
            before = bisect_right(starts, agent.start_ns)
            turn = by_turn_id.get(agent.turn_id) if agent.turn_id else turns[before - 1] if before else None
            if turn is None:
                turns.append(turn := _missing_turn(agent))
                by_turn_id[agent.turn_id] = turn
            agents[turn].append((agent, None))
        callers += [(agent, tool) for tool in agent.tools if _may_start(tool, named)]
    return turns, agents


def _may_start(tool: Tool, named: set[str]) -> bool:
    return tool.starts_agent or tool.id in named or tool.agent_id in named


def _caller(agent: Run, callers: Sequence[tuple[Run, Tool]], named: set[str]) -> tuple[Run, Tool] | None:
    stated = [each for each in callers if each[1].id == agent.caller_id or each[1].agent_id == agent.agent_id]
    unclaimed = [
        (run, tool)
        for run, tool in callers
        if not (tool.id in named or tool.agent_id or tool.outcome) and tool.start_ns <= agent.last_ns
    ]
    return min(stated or unclaimed, key=lambda each: abs(each[1].start_ns - agent.start_ns), default=None)


def _requested_name(tool: Tool) -> str | None:
    names = map(mapping(tool.arguments).get, ("subagent_type", "task_name", "agent_name"))
    return text(next(filter(None, names), None))


def _missing_turn(agent: Run) -> Run:
    return Run(
        session_id=agent.session_id,
        start_ns=agent.start_ns,
        end_ns=agent.last_ns,
        turn_id=agent.turn_id,
        trace_id=agent.trace_id,
        project=agent.project,
    )


class _Layout:
    """The steps of one turn."""

    def __init__(self, assistant: Assistant, turn: Run) -> None:
        self._assistant = assistant
        self._turn = turn
        self._name = turn.turn_id or turn.span_id or str(turn.start_ns)
        self._used: Counter[str] = Counter()

    def steps(self, agents: dict[Run, list[tuple[Run, Tool | None]]]) -> Iterator[Step]:
        pending: list[tuple[Run, str | None]] = [(self._turn, None)]
        while pending:
            run, parent_span_id = pending.pop()
            head = self._sub_agent(run, parent_span_id) if parent_span_id else self._head(run)
            yield head
            calls = sorted(run.calls, key=lambda call: call.start_ns)
            steps = [self._call(run, call, head) for call in calls]
            for at_ns, aside in sorted(run.asides, key=lambda aside: aside[0]):
                # The first call that ended after it was the first to hear it.
                next((step for step in steps if step.end_ns > at_ns), head).asides += (aside,)
            yield from steps
            tools = dict(self._tools(run, calls, head))
            yield from tools.values()
            pending += [(agent, (tools[tool] if tool else head).span_id) for agent, tool in agents.get(run, ())]

    def _step(self, kind: Kind, source: Run | Call | Tool, name: str, parent_span_id: str | None) -> Step:
        self._used[name] += 1
        whole_name = f"{self._turn.session_id}/{self._name}/{name}/{self._used[name]}"
        return Step(
            kind=kind,
            span_id=source.span_id or xxh3_64_hexdigest(whole_name.encode()),
            parent_span_id=parent_span_id,
            start_ns=source.start_ns,
            end_ns=source.last_ns if isinstance(source, Run) else max(source.start_ns, source.end_ns),
            error=source.error,
            producer=self._assistant.name,
            service_name=self._assistant.name,
        )

    def _run(self, run: Run, name: str, parent_span_id: str | None) -> Step:
        step = self._step(Kind.AGENT, run, name, parent_span_id)
        step.inputs = (run.prompt,) if run.prompt else None
        step.instructions = run.instructions
        return step

    def _head(self, turn: Run) -> Step:
        step = self._run(turn, "turn", None)
        step.call_id = turn.turn_id
        step.conversation_id, step.conversation_name = turn.session_id, turn.title
        step.agent_name, step.resource = self._assistant.name, turn.resource
        labels = {PROJECT: turn.project, BRANCH: turn.branch, "user.id": turn.user_id, AGENT_VERSION: turn.version}
        step.attributes = {key: value for key, value in labels.items() if value}
        step.is_background = turn.is_background
        step.is_unfinished = not (turn.error or _is_finished(turn))
        step.known_as = (*turn.known_as, *filter(None, (turn.turn_id, turn.session_id)))
        step.continues = turn.continues
        if turn.prompt and turn.prompt.marks is None and not turn.is_background:
            step.hints = (self._assistant.telemetry.content_advice,)
        return step

    def _sub_agent(self, run: Run, parent_span_id: str) -> Step:
        step = self._run(run, f"agent/{run.agent_id}", parent_span_id)
        step.agent_id, step.agent_name = run.agent_id, run.agent_name
        return step

    def _call(self, run: Run, call: Call, head: Step) -> Step:
        name = call.id or call.response_id or f"{run.agent_id}/{call.end_ns}"
        step = self._step(Kind.LLM, call, f"call/{name}", head.span_id)
        step.provider, step.model, step.usage = self._assistant.provider, call.model, call.usage
        step.response_id, step.finish_reason, step.billing = call.response_id, call.finish_reason, call.billing
        step.time_to_first_chunk_ms = call.time_to_first_chunk_ms
        step.instructions, step.tool_definitions = call.instructions, call.tool_definitions
        step.context, step.is_background = call.context, call.is_background
        step.outputs = (message(ASSISTANT, call.parts),) if call.parts and not call.is_background else ()
        return step

    def _tools(self, run: Run, calls: Sequence[Call], head: Step) -> Iterator[tuple[Tool, Step]]:
        asked_ns = {part.get("id"): call.start_ns for call in calls for part in call.parts if part["type"] == TOOL_CALL}
        outer: dict[str | None, str] = {}
        for tool in chain(*[[each for each in run.tools if bool(each.parent_id) is inner] for inner in (False, True)]):
            step = self._step(Kind.TOOL, tool, f"tool/{tool.id}", outer.get(tool.parent_id, head.span_id))
            # Times are in milliseconds, and a tool must not sort before the call that asked for it.
            step.start_ns = max(step.start_ns, asked_ns.get(tool.id, 0) + 1)
            step.end_ns = max(step.start_ns, step.end_ns)
            step.tool_call_id, step.tool_name, step.outcome = tool.id, tool.name, tool.outcome
            step.arguments, step.result = tool.arguments, tool.result
            if not tool.parent_id:
                outer[tool.id] = step.span_id
            yield tool, step


def _is_finished(turn: Run) -> bool:
    """Unless a source says, a turn is over once the model has replied without asking for a tool."""
    if turn.is_finished is not None:
        return turn.is_finished
    last = max((call for call in turn.calls if not call.is_background), key=lambda call: call.start_ns, default=None)
    return last is not None and not last.asks_for_tools
