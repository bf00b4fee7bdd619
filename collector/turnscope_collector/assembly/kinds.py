"""Corrects the kinds of the spans that can be told only from the rest of their trace."""

from collections.abc import Mapping

from msgspec.structs import replace

from turnscope_collector.normalised.message import TOOL_CALL
from turnscope_collector.normalised.step import Kind, Step, bare_tool_name

# How far above an agent a model span is looked for, so that a long chain of spans takes linear time.
_MOST_PLAIN_SPANS = 8


def corrected(steps: Mapping[str, Step]) -> Mapping[str, Step]:
    changed = _requested_tools(steps) + _calls_round_agents(steps)
    return {**steps, **{step.span_id: step for step in changed}} if changed else steps


def _requested_tools(steps: Mapping[str, Step]) -> list[Step]:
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


def _calls_round_agents(steps: Mapping[str, Step]) -> list[Step]:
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


def _step_above(step: Step, steps: Mapping[str, Step]) -> Step | None:
    for _ in range(_MOST_PLAIN_SPANS):
        parent = steps.get(step.parent_span_id or "")
        if parent is None or parent.kind not in (Kind.OTHER, Kind.WRAPPER):
            return parent
        step = parent
    return None
