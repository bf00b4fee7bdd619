"""Strands Agents, which puts its content in span events, as Bedrock's blocks or by the latest conventions."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import events, messages, providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import listed, mapping
from turnscope_collector.normalised.message import TOOL_RESULT, Part
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step
from turnscope_schemas import attributes as names

_FRAMEWORK = "strands-agents"
_REDACTED = "[REDACTED]"


def _read(span: Span) -> Step:
    get = span.attributes.get
    is_team = get(names.OPERATION) in ("invoke_swarm", "invoke_graph")
    step = standard.read_as(span, Kind.WRAPPER if is_team else standard.kind_of(span), _MESSAGES)
    if step.provider == _FRAMEWORK:
        step.provider = None
    if step.kind is Kind.TOOL:
        _read_tool(span, step)
    elif step.kind is Kind.LLM:
        step.time_to_first_chunk_ms = values.amount(get("gen_ai.server.time_to_first_token"))
    else:
        # An agent reports its running total over all its turns so far.
        step.usage = NO_USAGE
    return step


def _read_tool(span: Span, step: Step) -> None:
    for event in span.events:
        if event.name == "gen_ai.tool.message":
            step.arguments = values.decoded(event.attributes.get("content"))
        elif event.name == events.CHOICE:
            step.result = values.decoded(event.attributes.get("message"))
    step.arguments = None if step.arguments == _REDACTED else step.arguments
    step.result = None if step.result == _REDACTED else providers.plain_result(step.result)
    if span.attributes.get("gen_ai.tool.status") == "error":
        step.error = step.error or "failed"


def _with_blocks(raw: dict[str, Any]) -> dict[str, Any]:
    """An event's content is the JSON text of a list of blocks, except for an agent's plain prompt and answer."""
    blocks = jsontext.structured(raw.get("content"))
    holds_blocks = type(blocks) is list and all(len(mapping(block)) == 1 for block in listed(blocks))
    return {**raw, "content": blocks} if holds_blocks else raw


def _read_part(raw: Any) -> Part:
    part = messages.standard_part(raw)
    if part["type"] == TOOL_RESULT and "response" in part:
        part["response"] = providers.plain_result(part["response"])
    return part


_MESSAGES = messages.MessageReader(_read_part, respell=_with_blocks, placeholder=_REDACTED)

DIALECT = Dialect(
    name="strands",
    claims=lambda span: span.origin.scope_name.startswith("strands") or "gen_ai.event.start_time" in span.attributes,
    read=_read,
    advice=advice(
        "take gen_ai_unredacted_attributes out of OTEL_SEMCONV_STABILITY_OPT_IN",
        'create the agent with Agent(trace_attributes={"session.id": id})',
    ),
    content_keys=("tool.result", "system_prompt"),
)
