"""Corrects what a span seemed to be, or where it seemed to lie, from the rest of its trace."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import accumulate

from msgspec.structs import replace

from turnscope_collector.assembly.copies.merging import merged
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.normalised.message import TOOL_CALL
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step, bare_tool_name

Steps = Mapping[str, Step]

# How many plain spans are looked through for the step above, so that a long chain of spans takes linear time.
_MOST_PLAIN_SPANS = 8
_MOST_INSTRUMENTORS = 8


def corrected(steps: Steps) -> Steps:
    calls = _calls(steps)
    rules = [_requested_tools, _notes_about_tools]
    # Most traces need none of the other rules, and must stay cheap.
    parents = {step.parent_span_id for step in steps.values()}
    if any(call.span_id in parents for call in calls):
        rules += [_calls_round_agents, _late_calls]
    if any(call.is_guessed or not call.outputs or call.instrumentor != calls[0].instrumentor for call in calls):
        rules += [_streamed_replies, _echoes, _summed_calls]
    for rule in rules:
        if changed := rule(steps):
            steps = {**steps, **{step.span_id: step for step in changed}}
    return steps


def _requested_tools(steps: Steps) -> list[Step]:
    """A function's span is a tool call if it has the name of a tool that a model asked for, and no tool span has."""
    spanned = {step.tool_name for step in steps.values() if step.kind is Kind.TOOL}
    asked_at: dict[str, int] = {}
    for step in steps.values():
        if step.kind is Kind.LLM and step.outputs and step.outputs[-1].calls_tools:
            for part in step.outputs[-1].parts:
                if part["type"] == TOOL_CALL and (name := part.get("name")) and name not in spanned:
                    asked_at[name] = min(step.start_ns, asked_at.get(name, step.start_ns))
    if not asked_at or None in spanned:
        return []
    return [
        replace(step, kind=Kind.TOOL, tool_name=name, is_generic=True, agent_name=None, inputs=None, outputs=())
        for step in steps.values()
        if step.kind is Kind.OTHER or (step.kind is Kind.WRAPPER and step.is_generic)
        if step.start_ns > asked_at.get(name := bare_tool_name(step.name), step.start_ns)
    ]


def _calls_round_agents(steps: Steps) -> list[Step]:
    """A span with a model and tokens that lies round a whole agent run may only sum that up."""
    found = {}
    for agent in steps.values():
        call = _step_above(agent, steps) if agent.kind is Kind.AGENT else None
        if call and call.kind is Kind.LLM and agent.end_ns <= call.end_ns:
            # Inside another run it is more likely a real call, whose history the agent summarised first.
            is_outermost = not (call.response_id or _step_above(call, steps))
            if is_outermost or (call.usage.input_tokens and call.usage[:2] == agent.usage[:2]):
                found[call.span_id] = call
    if not found:
        return []
    # Some producers keep a real call's span open while its reply is acted on.
    for step in steps.values():
        if step.kind in (Kind.LLM, Kind.TOOL) and (above := _step_above(step, steps)):
            found.pop(above.span_id, None)
    summaries = [call for call in found.values() if not any(reply.calls_tools for reply in call.outputs)]
    return [replace(call, kind=Kind.WRAPPER) for call in summaries]


def _notes_about_tools(steps: Steps) -> list[Step]:
    """A span that only names a tool, as one for its approval does, or that has no name and holds tools, is no call."""
    tools = [step for step in steps.values() if step.kind is Kind.TOOL]
    vague = [step for step in tools if not step.tool_call_id and step.arguments is None and step.result is None]
    if not vague:
        return []
    certain = {step.tool_name for step in tools if not step.is_generic}
    holders = {step.parent_span_id for step in tools if not step.is_relay}
    return [
        replace(step, kind=Kind.OTHER)
        for step in vague
        if (step.is_generic and step.tool_name in certain) or (not step.tool_name and step.span_id in holders)
    ]


def _streamed_replies(steps: Steps) -> list[Step]:
    """A span may end when its stream begins. The reply then comes with the same request, in a span of no length."""
    waiting: dict[tuple[str, int], deque[Step]] = defaultdict(deque)
    changed = []
    for call in [call for call in _calls(steps) if call.inputs and not call.error]:
        requests = waiting[call.instrumentor, sum(message.digest for message in call.inputs or ())]
        if not call.outputs and call.usage == NO_USAGE:
            requests.append(call)
        elif requests and call.start_ns == call.end_ns:
            changed += [replace(merged(requests.popleft(), call), end_ns=call.end_ns), replace(call, kind=Kind.OTHER)]
    return changed


def _echoes(steps: Steps) -> list[Step]:
    """A span that saves or passes on a reply has the usage of a call that is over, or of all such calls."""
    calls = _counted_calls(steps)
    certain = [call for call in calls if not call.is_guessed]
    if len(certain) in (0, len(calls)):
        return []
    ended_at = {call.usage[:2]: call.end_ns for call in reversed(certain)}
    total = (
        sum(call.usage.input_tokens or 0 for call in certain),
        sum(call.usage.output_tokens or 0 for call in certain),
    )
    ended_at.setdefault(total, max(call.end_ns for call in certain))
    ids = {call.response_id for call in certain} | {None}
    replies = {reply.marks for call in certain for reply in call.outputs}
    holders = {call.parent_span_id for call in calls}
    return [
        replace(call, kind=Kind.OTHER)
        for call in calls
        if call.is_guessed and call.response_id in ids and call.span_id not in holders
        if all(reply.marks in replies for reply in call.outputs)
        if call.start_ns >= ended_at.get(call.usage[:2], call.start_ns + 1)
    ]


def _late_calls(steps: Steps) -> list[Step]:
    """A stream's span may stay the current one after it ends. The next call then seems to be a layer of it."""
    moved: dict[str, Step] = {}
    for call in _calls(steps):
        above = _step_above(call, steps)
        if above and above.kind is Kind.LLM and above.start_ns < above.end_ns <= call.start_ns < call.end_ns:
            # Another process may have another clock.
            is_alongside = call.service_name == above.service_name and call.instrumentor == above.instrumentor
            if is_alongside and call.name == above.name:
                moved[call.span_id] = replace(call, parent_span_id=moved.get(above.span_id, above).parent_span_id)
    return list(moved.values())


def _summed_calls(steps: Steps) -> list[Step]:
    """Moves a client's calls beneath the framework's span that lies beside them and has the sum of their usage."""
    calls = _counted_calls(steps)
    if not 1 < len({call.instrumentor for call in calls}) <= _MOST_INSTRUMENTORS:
        return []
    beside: dict[str | None, dict[str, list[Step]]] = defaultdict(lambda: defaultdict(list))
    for call in calls:
        above = _step_above(call, steps)
        beside[above.span_id if above else None][call.instrumentor].append(call)
    moved: dict[str, Step] = {}
    for groups in beside.values():
        for instrumentor, parts in groups.items():
            starts = [part.start_ns for part in parts]
            given = [0, *accumulate(part.usage.input_tokens or 0 for part in parts)]
            produced = [0, *accumulate(part.usage.output_tokens or 0 for part in parts)]
            for whole in (call for other, group in groups.items() if other != instrumentor for call in group):
                first, end = bisect_left(starts, whole.start_ns), bisect_right(starts, whole.end_ns)
                is_sum = whole.usage[:2] == (given[end] - given[first], produced[end] - produced[first])
                if is_sum and end - first > 1 and parts[first].span_id not in moved:
                    moved |= {part.span_id: replace(part, parent_span_id=whole.span_id) for part in parts[first:end]}
    return list(moved.values())


def _calls(steps: Steps) -> list[Step]:
    return sorted([step for step in steps.values() if step.kind is Kind.LLM], key=in_time)


def _counted_calls(steps: Steps) -> list[Step]:
    return [call for call in _calls(steps) if call.usage.input_tokens]


def _step_above(step: Step, steps: Steps) -> Step | None:
    for _ in range(_MOST_PLAIN_SPANS):
        parent = steps.get(step.parent_span_id or "")
        if parent is None or parent.kind not in (Kind.OTHER, Kind.WRAPPER):
            return parent
        step = parent
    return None
