"""Google's Agent Development Kit: the conventions, or in its older format Gemini's requests and responses as JSON."""

from typing import Any

from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import limits, messages
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, TOOL_RESULT, USER, Part
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_FRAMEWORK = "gcp.vertex.agent"
_REQUEST, _RESPONSE = f"{_FRAMEWORK}.llm_request", f"{_FRAMEWORK}.llm_response"
_ARGUMENTS, _RESULT = f"{_FRAMEWORK}.tool_call_args", f"{_FRAMEWORK}.tool_response"
_EVENT_ID = f"{_FRAMEWORK}.event_id"
_OTHER_AGENTS = "context"
"""The role given to what other agents said, which ADK replays as though the user had said it."""


def _claims(span: Span) -> bool:
    # Some trace stores lose the scope, and the older format's outermost span has only its name to go by.
    return (
        span.origin.scope_name == _FRAMEWORK
        or _EVENT_ID in span.attributes
        or (span.name == "invocation" and names.CONVERSATION_ID in span.attributes)
    )


def _read(span: Span) -> Step:
    step = standard.read_as(span, _kind_of(span), _MESSAGES)
    if step.provider == _FRAMEWORK:
        step.provider = None
    if step.kind is Kind.TOOL:
        _read_tool(span.attributes, step)
    elif step.kind is Kind.LLM and _REQUEST in span.attributes:
        _read_exchange(span.attributes, step)
    elif step.kind is Kind.AGENT:
        step.agent_name = step.agent_name or span.name.removeprefix("agent_run [").removesuffix("]")
    return step


def _kind_of(span: Span) -> Kind:
    if span.attributes.get(names.TOOL_NAME) == "(merged tools)" or span.name == "execute_tool (merged)":
        return Kind.OTHER
    named = {"invocation": Kind.WRAPPER, "agent_run": Kind.AGENT, "call_llm": Kind.LLM}
    return named.get(span.name.partition(" ")[0]) or standard.kind_of(span)


def _read_tool(attributes: Attributes, step: Step) -> None:
    # With content off these hold "{}", so an empty object says nothing.
    if step.arguments is None:
        step.arguments = values.decoded(attributes.get(_ARGUMENTS)) or None
    if step.result is None:
        step.result = values.decoded(attributes.get(_RESULT)) or None
    step.result = _unwrapped(step.result)
    if step.error == "TOOL_ERROR":
        step.error = text(mapping(step.result).get("error")) or step.error
    if step.tool_name == "transfer_to_agent":
        step.hands_off_to = text(mapping(step.arguments).get("agent_name"))


def _read_exchange(attributes: Attributes, step: Step) -> None:
    request, response = json_mapping(attributes[_REQUEST]), json_mapping(attributes.get(_RESPONSE))
    step.hints = limits.hints_on(attributes[_REQUEST], attributes.get(_RESPONSE))
    config = mapping(request.get("config"))
    step.inputs = step.inputs or _MESSAGES.value(listed(request.get("contents"))) or None
    step.outputs = step.outputs or messages.one_reply(_MESSAGES.value(listed(response.get("content")), ASSISTANT))
    instructions = config.get("system_instruction")
    step.instructions = step.instructions or messages.instructions(mapping(instructions).get("parts", instructions))
    declared = [
        each for tool in listed(config.get("tools")) for each in listed(mapping(tool).get("function_declarations"))
    ]
    step.tool_definitions = step.tool_definitions or messages.tool_definitions(declared)
    step.error = step.error or (text(response.get("error_message")) if "error_code" in response else None)


def _unwrapped(result: Any) -> Any:
    """Gemini wants an object, so any other result is wrapped in one."""
    return result["result"] if mapping(result).keys() == {"result"} else result


def _read_part(raw: Any) -> Part:
    part = messages.standard_part(raw)
    if part["type"] == TOOL_RESULT and "response" in part:
        part["response"] = _unwrapped(part["response"])
    return part


def _with_true_role(raw: dict[str, Any]) -> dict[str, Any]:
    said = mapping(raw.get("content")) or raw
    first = mapping(next(iter(listed(said.get("parts"))), None))
    is_relayed = (text(first.get("text") or first.get("content")) or "").startswith("For context:")
    return {"role": _OTHER_AGENTS, "parts": said["parts"]} if is_relayed and said.get("role") == USER else raw


_MESSAGES = messages.MessageReader(_read_part, respell=_with_true_role, placeholder="<elided>")

DIALECT = Dialect(
    name="google-adk",
    claims=_claims,
    read=_read,
    session_id=lambda attributes: text(attributes.get(f"{_FRAMEWORK}.session_id")),
    advice=advice(
        "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, "
        "or with the older telemetry format ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
        "run the agent through a Runner, with the same session_id for every turn",
    ),
    content_keys=(_REQUEST, _RESPONSE, _ARGUMENTS, _RESULT, f"{_FRAMEWORK}.data"),
)
