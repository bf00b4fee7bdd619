"""LlamaIndex under OpenInference, which makes a span of nearly every method and writes many values as cut reprs."""

import re

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import openinference, standard
from turnscope_collector.dialects.openinference import INPUT, OUTPUT
from turnscope_collector.dialects.values import mapping, text
from turnscope_collector.normalised.step import Kind, Step

_REPR = re.compile(r"[A-Z]\w*\(\w+=|<[\w.]+ object")
# These methods are said to be model calls, but only prepare one or read its stream.
_NO_CALLS = ("_prepare", "_validate", "get_tool_calls", "write_response", "awrite_response")


def _read(span: Span) -> Step:
    owner, _, method = span.name.rpartition(".")
    if method.startswith(_NO_CALLS) or (owner.endswith("WorkflowAgent") and method != "run"):
        return standard.bare_step(span, Kind.OTHER)
    step = openinference.read(span)
    if step.kind is Kind.TOOL and "tool_name" in (output := mapping(step.result)):
        step.result = output.get("raw_output", output.get("content"))
        if output.get("is_error") is True:
            step.error = step.error or text(step.result) or "failed"
    elif step.kind in (Kind.AGENT, Kind.WRAPPER):
        step.agent_name = owner if step.agent_name == span.name and owner else step.agent_name
        # A workflow is given its state and a start event. What was said is left to its model calls.
        if method == "run" and "start_event" in mapping(openinference.value(span, INPUT)):
            step.inputs = None
        if step.outputs and step.outputs[0].text == span.attributes.get(OUTPUT):
            step.outputs = () if _REPR.match(step.outputs[0].text or "") else step.outputs
    return step


DIALECT = openinference.instrumentor("llama_index", _read)
