"""Pydantic AI, in instrumentation formats 1 to 6, sent directly or through Logfire."""

from itertools import chain
from typing import Any

from msgspec.structs import replace

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import events, messages, usage
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.normalised.message import RETRY, TEXT, TOOL_CALL, TOOL_RESULT, USER, Part
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step
from turnscope_schemas import attributes as names
from turnscope_schemas import pydantic_ai as own

# Format 1 has lists of events in place of lists of messages.
_CALL_EVENTS, _HISTORY_EVENTS = "events", "all_messages_events"
_ATTEMPT = "pydantic_ai.model_request.attempt"
_FEEDBACK_OPENINGS = (
    own.FEEDBACK_OPENING,
    "Validation feedback:",
    # After a reply that held nothing usable.
    *[f"<system>Please {verb} " for verb in ("return", "call", "include")],
)


def _read(span: Span) -> Step:
    attributes = span.attributes
    is_attempt = _ATTEMPT in attributes
    if _CALL_EVENTS in attributes:
        span = replace(span, attributes=attributes | _from_events(attributes[_CALL_EVENTS]))
    kind = Kind.LLM if is_attempt else standard.kind_of(span)
    step = standard.read_as(span, _early_kind(span) if kind is Kind.OTHER else kind, _MESSAGES)
    step.outer_conversation_id = values.text(attributes.get("pydantic_ai.root_conversation_id"))
    if span.events:
        step.decisions = _decisions(span)
    if step.kind is Kind.LLM:
        step.is_attempt = is_attempt
        _read_usage(span, step)
    elif step.kind is Kind.TOOL:
        _read_tool(span, step)
    elif step.kind is Kind.AGENT:
        _read_agent(span, step)
    return step


def _early_kind(span: Span) -> Kind:
    """Version 1.0 names the operation of model calls only."""
    if names.OPERATION in span.attributes:
        return Kind.OTHER
    if names.TOOL_NAME in span.attributes:
        return Kind.TOOL
    return Kind.AGENT if "agent_name" in span.attributes else Kind.OTHER


def _from_events(value: Any) -> Attributes:
    bodies = map(values.mapping, values.listed(jsontext.structured(value)))
    return events.message_attributes((values.text(body.get(events.EVENT_NAME)), body) for body in bodies)


def _read_usage(span: Span, step: Step) -> None:
    get = span.attributes.get
    if (cost := values.amount(get(own.COST))) is not None:
        step.usage = step.usage._replace(cost_usd=cost)


def _read_tool(span: Span, step: Step) -> None:
    attributes = span.attributes
    if "tool_arguments" in attributes:
        step.arguments = values.decoded(attributes["tool_arguments"])
        step.result = values.decoded(attributes.get("tool_response"))
    if own.DEFERRAL in attributes:
        # Formats 2 to 4 mark the pause as an error.
        step.outcome, step.error = "deferred", None
    elif f"{own.RETRY_PREFIX}cause" in attributes:
        step.outcome = "retry"


def _read_agent(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.agent_name = step.agent_name or values.text(get("agent_name"))
    step.model = step.model or values.text(get("model_name"))
    if step.usage == NO_USAGE and "gen_ai.aggregated_usage.input_tokens" in span.attributes:
        step.usage = usage.from_attributes(
            {key.replace(".aggregated_usage.", ".usage."): value for key, value in span.attributes.items()}
        )
    if (items := _MESSAGES.attribute_items(span, own.ALL_MESSAGES)) is not None:
        step.history = tuple(chain.from_iterable(items))
        if names.AGENT_CALL_ID in span.attributes:
            # The index is left out when it is 0.
            step.history_start = sum(map(len, items[: values.count(get(own.NEW_MESSAGE_INDEX)) or 0]))
    elif _HISTORY_EVENTS in span.attributes:
        lists = _from_events(get(_HISTORY_EVENTS))
        step.history = (
            _MESSAGES.value(lists.get(names.INPUT_MESSAGES, []) + lists.get(names.OUTPUT_MESSAGES, [])) or None
        )
    result = values.text(get(own.FINAL_RESULT))
    if result and not result.startswith(own.SCRUBBED) and not _is_a_pause(result):
        step.structured_output = result


def _is_a_pause(result: str) -> bool:
    """A run that waits for approvals or outside results reports those requests as its result."""
    return '"approvals"' in result and type(parsed := jsontext.structured(result)) is dict and "calls" in parsed


def _decisions(span: Span) -> dict[str, str]:
    return {
        call_id: "approved" if event.attributes.get("pydantic_ai.approval.approved") else "denied"
        for event in span.events
        if event.name == own.APPROVAL_EVENT and (call_id := values.text(event.attributes.get(names.TOOL_CALL_ID)))
    }


def _read_part(raw: Any) -> Part:
    kind = raw.get("type") if type(raw) is dict else None
    part = messages.standard_part(own.standard_part(raw) if kind else raw)
    if kind in (TOOL_CALL, TOOL_RESULT) and part.pop("builtin", False):
        part["type"] = f"server_{kind}"
    elif kind == TOOL_RESULT and _is_feedback(part.get("response")):
        part["outcome"] = "retry"
    return part


def _is_feedback(value: Any) -> bool:
    if type(value) is list:
        return bool(value) and all(type(error) is dict and {"type", "loc", "msg"} <= error.keys() for error in value)
    return type(value) is str and (value.startswith(_FEEDBACK_OPENINGS) or value.endswith(own.FEEDBACK_ENDING))


def _role_of(role: str, part: Part) -> str:
    if role == USER and part["type"] == TEXT and _is_feedback(part.get("content")):
        return RETRY
    return messages.standard_role(role, part)


_MESSAGES = messages.MessageReader(_read_part, _role_of)

DIALECT = Dialect(
    name="pydantic-ai",
    is_verbatim=True,
    claims=lambda span: span.origin.scope_name == own.SCOPE or own.ALL_MESSAGES in span.attributes,
    read=_read,
    advice=advice(
        "instrument the agent with InstrumentationSettings(include_content=True)",
        "upgrade Pydantic AI, which then keeps one id along a message_history and takes conversation_id= in a run",
    ),
    content_keys=(
        own.ALL_MESSAGES,
        _CALL_EVENTS,
        _HISTORY_EVENTS,
        "pydantic_ai.instructions",
        own.FINAL_RESULT,
        "tool_arguments",
        "tool_response",
        own.REQUEST_PARAMETERS,
    ),
)
