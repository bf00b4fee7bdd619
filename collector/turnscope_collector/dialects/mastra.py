"""Mastra's OpenTelemetry exporter. A model's reply is on a step's span, and its usage on the span within that."""

import re
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common import exchange
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, TOOL
from turnscope_collector.normalised.step import Kind, Step

_TYPE = "mastra.span.type"
_KINDS = {"agent_run": Kind.AGENT, "workflow_run": Kind.WRAPPER, "tool_call": Kind.TOOL, "mcp_tool_call": Kind.TOOL}
_WITH_CONTENT = (*_KINDS, "model_generation", "model_step", "model_chunk", "processor_run", "workflow_step", "generic")
# In a context, tool calls and their results are only named.
_TOOL_MARK = re.compile(r"\[tool(-result)?: [^\]]{1,200}\]")


def _read(span: Span) -> Step:
    get = span.attributes.get
    own_type = text(get(_TYPE)) or ""
    given, produced = get(f"mastra.{own_type}.input"), get(f"mastra.{own_type}.output")
    if own_type == "model_step" and produced:
        step = standard.bare_step(span, Kind.LLM)
        exchange.fill(
            step, [*filter(None, map(_unmarked, listed(jsontext.structured(given))))] or None, _reply(produced)
        )
    elif kind := _KINDS.get(own_type):
        step = general.read_function(span, kind, given, produced)
    else:
        step = standard.read(span)
    # The AI SDK's providers are named with their API, as in openai.chat.
    step.provider = step.provider and step.provider.partition(".")[0]
    return step


def _unmarked(said: Any) -> Any:
    role, content = mapping(said).get("role"), mapping(said).get("content")
    if role not in (ASSISTANT, TOOL) or type(content) is not str:
        return said
    words = _TOOL_MARK.sub("", content)
    return {"role": role, "content": words} if words or role == ASSISTANT else None


def _reply(output: Any) -> Any:
    fields = json_mapping(output)
    words = fields.get("text") or values.text(fields.get("object")) or ""
    return {"role": ASSISTANT, "content": words, "tool_calls": fields.get("toolCalls")}


DIALECT = Dialect(
    name="mastra",
    claims=lambda span: _TYPE in span.attributes,
    read=_read,
    advice=advice(
        "leave hideInput and hideOutput out of tracingOptions",
        "give the agent a memory thread, or put threadId in tracingOptions.metadata",
    ),
    content_keys=tuple(f"mastra.{name}.{side}" for name in _WITH_CONTENT for side in ("input", "output")),
    session_id=lambda attributes: values.session_id(attributes, "mastra.metadata."),
)
