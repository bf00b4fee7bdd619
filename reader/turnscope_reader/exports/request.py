"""One LLM call as the body of a Chat Completions request, to edit and send oneself."""

from typing import Any

from turnscope_reader.exports import Export
from turnscope_reader.exports.dialogue import NoContentError, Utterance, require_content
from turnscope_reader.exports.openai import Json, chat_messages, chat_tool
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.exports.repair import repaired
from turnscope_reader.formatting import plural
from turnscope_reader.transcript.context import fetch_contexts, tools_of
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.rows import load_rows, span_key
from turnscope_reader.transcript.values import structure
from turnscope_schemas import attributes as names
from turnscope_schemas import openinference, pydantic_ai
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.parts import OtherPart, ReasoningPart
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import LlmCall, Turn
from turnscope_schemas.text import safe_json

_PLAIN = ("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort")
# Each field of a request, by its name in the GenAI conventions.
_CONVENTIONS = {**{name: name for name in _PLAIN}, "stop_sequences": "stop", "choice.count": "n"}
_OFTEN_UNRECORDED = ("tool_choice", "parallel_tool_calls", "stop", "reasoning_effort", "service_tier")
_SETTINGS = {*_CONVENTIONS.values(), *_OFTEN_UNRECORDED, "max_completion_tokens", "response_format", "verbosity"}


def export_call(reader: Reader, conversation_id: str, window: Window, call: str) -> Export:
    """`call` is its number in the turn, counting sub-agents' calls (-1 is the last), or its span's id."""
    rows = load_rows(reader, conversation_id, window).turns[-1]
    calls = [step for step in rows.steps if isinstance(step, LlmCall)]
    for number, each in enumerate(calls, 1):
        if call.strip().lower() in (str(number), str(number - len(calls) - 1), each.span_id):
            return export_request(reader, rows.turn, each)
    where = f"turn {rows.turn.turn_index} of {conversation_id}"
    raise NotFoundError(f"{where} has no LLM call {call}; it made {plural(len(calls), 'call')}")


def export_request(reader: Reader, turn: Turn, call: LlmCall) -> Export:
    """Its notes say what the telemetry did not carry."""
    context = fetch_contexts(reader, [call])[span_key(call)]
    given = [Utterance(message.role, message.parts) for message in context]
    if call.error and not given:
        raise NoContentError(turn, "lacks what this failed call was given")
    require_content(given, turn)
    notes: list[str] = []
    messages = chat_messages(repaired(given, notes), notes)
    prompt = "".join(message.text or "" for message in context if message.role == "system")
    # A call that has no instructions is given its system messages in their place.
    if call.system_instructions and "".join(call.system_instructions.split()) != "".join(prompt.split()):
        place = next((place for place, message in enumerate(messages) if message["role"] != "system"), len(messages))
        messages.insert(place, {"role": "system", "content": call.system_instructions})

    attributes = SpanAttributes(reader)(call)
    parameters = _mapping(attributes.get(pydantic_ai.REQUEST_PARAMETERS))
    request = {"model": attributes.get(names.REQUEST_MODEL) or call.model, "messages": messages}
    if tools := _tools(call, parameters, notes):
        request["tools"] = tools
    request |= _output_settings(parameters) | _settings(attributes)
    if attributes.get(names.PREVIOUS_RESPONSE_ID):
        notes.append("The provider held the earlier messages, so they are not here.")
    if any(isinstance(part, ReasoningPart | OtherPart) for utterance in given for part in utterance.parts):
        notes.append("Left out thinking and the provider's own parts, which Chat Completions cannot send.")
    missing = [name for name in ("model", "tools", "temperature", *_OFTEN_UNRECORDED) if request.get(name) is None]
    notes.append(f"Not in the telemetry, so unset or unrecorded: {', '.join([*missing, 'cache settings'])}.")
    return Export(f"{safe_json(request, 2)}\n".encode(), tuple(dict.fromkeys(notes)))


def _tools(call: LlmCall, parameters: Json, notes: list[str]) -> list[Json]:
    own = _listed(parameters, "function_tools") + _listed(parameters, "output_tools")
    strict = [tool.get("name") for tool in own if tool.get("strict")]
    left_out = [str(tool.get("kind")) for tool in _listed(parameters, "native_tools")]
    tools = []
    for name, tool in tools_of(call).items():
        if isinstance(tool, dict) and tool.get("name"):
            tools.append(chat_tool({"strict": name in strict} | tool))
        else:
            left_out.append(name)
    if left_out:
        notes.append(f"Left out tools that the provider runs, or that have no definition: {', '.join(left_out)}.")
    return tools


def _output_settings(parameters: Json) -> Json:
    """What Pydantic AI asks of a provider, for each of its kinds of output."""
    mode, output = parameters.get("output_mode"), _mapping(parameters.get("output_object"))
    if mode == "native" and output:
        schema = {"name": output.get("name") or "final_result", "schema": output.get("json_schema")}
        schema |= {field: output[field] for field in ("description", "strict") if output.get(field)}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}
    if mode == "prompted":
        return {"response_format": {"type": "json_object"}}
    return {"tool_choice": "required"} if mode == "tool" and parameters.get("allow_text_output") is False else {}


def _settings(attributes: Json) -> Json:
    found = {field: attributes.get(f"{names.REQUEST_PREFIX}{name}") for name, field in _CONVENTIONS.items()}
    found |= _mapping(attributes.get(openinference.INVOCATION_PARAMETERS))
    return {field: value for field, value in found.items() if field in _SETTINGS and value is not None}


def _mapping(value: Any) -> Json:
    return parsed if isinstance(parsed := structure(value), dict) else {}


def _listed(parameters: Json, name: str) -> list[Json]:
    return list(map(_mapping, found)) if isinstance(found := parameters.get(name), list) else []
