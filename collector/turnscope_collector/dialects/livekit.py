"""LiveKit Agents. One trace is a whole session, with an `agent_turn` span for each time that the agent speaks."""

import re
from typing import Any

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common.billing import read_billing
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_SAID = (
    "user_input",
    "user_transcript",
    "input_text",
    "instructions",
    "chat_ctx",
    "response.text",
    "response.function_calls",
    "function_tool.arguments",
    "function_tool.output",
)
_HOST = re.compile(r":\d+$|\.(com|ai|io|net|cloud|dev)$")
_ITEMS = ("message", "function_call", "function_call_output")


def _read(span: Span) -> Step:
    def own(name: str) -> Any:
        return span.attributes.get(f"lk.pii.{name}", span.attributes.get(f"lk.{name}"))

    if span.name == "agent_turn":
        is_old = names.OPERATION not in span.attributes
        step = general.read_as(span, Kind.WRAPPER if is_old else Kind.AGENT, own("user_input"), own("response.text"))
        if is_old and names.REQUEST_MODEL not in span.attributes:
            # Its words are only the first reply. What the agent says after a tool is a turn nested in this one.
            step.outputs = ()
        step.session_id = step.session_id or general.session_id(span.attributes) or span.trace_id
    elif span.name == "function_tool":
        step = general.read_as(span, Kind.TOOL, own("function_tool.arguments"), own("function_tool.output"))
        step.tool_call_id = step.tool_call_id or text(own("function_tool.id"))
        if own("function_tool.is_error") is True:
            step.error = text(own("function_tool.output")) or step.error or "failed"
    elif span.name == "llm_node" and (context := span.attributes.get("lk.chat_ctx")):
        # Versions that use this name have no context on the request's own span.
        items = [item for item in listed(json_mapping(context).get("items")) if mapping(item).get("type") in _ITEMS]
        calls = [mapping(call) for call in listed(values.decoded(own("response.function_calls")))]
        reply = {
            "role": ASSISTANT,
            "content": own("response.text") or "",
            "tool_calls": [call | {"id": call.get("call_id")} for call in calls],
        }
        step = general.read_as(span, Kind.LLM, items, reply)
    elif span.name in ("llm_request", "realtime_metrics"):
        step = general.read_as(span, Kind.LLM)
        if _HOST.search(step.provider or ""):
            # The OpenAI plugin gives the server's address as the provider, whoever runs it.
            step.provider, step.billing = None, read_billing(span.attributes | {"server.address": step.provider})
    elif span.name.startswith(("llm_", "tts_", "user_")):
        # These name a model too, but are speech, or only part of a call.
        step = standard.bare_step(span, Kind.OTHER)
    else:
        step = standard.read(span)
    return step


DIALECT = Dialect(
    name="livekit",
    claims=lambda span: span.origin.scope_name == "livekit-agents",
    read=_read,
    advice=advice("check that nothing between the agent and turnscope strips the gen_ai and lk.pii attributes"),
    content_keys=("lk.pii", *(f"lk.{name}" for name in _SAID)),
)
