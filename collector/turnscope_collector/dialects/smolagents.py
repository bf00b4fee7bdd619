"""smolagents under OpenInference. It replays tool calls and their results as text, under roles of its own."""

from collections.abc import Iterator
from typing import Any

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import openinference, standard, values
from turnscope_collector.dialects.common import providers
from turnscope_collector.dialects.common.exchange import MESSAGES
from turnscope_collector.dialects.values import listed, mapping
from turnscope_collector.normalised.message import ASSISTANT, TOOL, Message
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step


def _read(span: Span) -> Step:
    if span.name.startswith("Step "):
        return standard.bare_step(span, Kind.OTHER)
    step = openinference.read(span)
    if step.kind is Kind.LLM and step.inputs:
        step.inputs = tuple(_with_tool_parts(step.inputs))
    elif step.kind is Kind.AGENT:
        step.agent_name = step.agent_name and step.agent_name.removesuffix(".run")
        if mapping(openinference.value(span, openinference.INPUT)).get("reset") is False:
            # The count then includes the runs before.
            step.usage = NO_USAGE
    return step


def _with_tool_parts(context: tuple[Message, ...]) -> Iterator[Message]:
    calls: list[Any] = []
    for said in context:
        words = said.text or ""
        if said.role == "tool-call":
            calls = listed(values.structure(words.removeprefix("Calling tools:\n")))
            yield from MESSAGES.item({"role": ASSISTANT, "content": "", "tool_calls": calls})
        elif said.role == "tool-response":
            asked = [
                (call.get("id"), mapping(call.get("function")).get("name")) for call in map(mapping, calls or [{}])
            ]
            # Several results are joined by newlines. If they cannot be told apart, the first call gets them all.
            observed = words.removeprefix("Observation:\n")
            results = lines if len(lines := observed.split("\n")) == len(asked) else [observed]
            parts = [providers.tool_result(*call, result) for call, result in zip(asked, results, strict=False)]
            yield from MESSAGES.item({"role": TOOL, "parts": parts})
            calls = []
        else:
            yield said


DIALECT = openinference.instrumentor("smolagents", _read, ("smolagents.task", "smolagents.additional_args"))
