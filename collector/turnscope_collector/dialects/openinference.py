"""OpenInference, Arize's conventions, with what is particular to its OpenAI Agents SDK and LangChain instrumentors."""

from collections.abc import Callable
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common import exchange, flattened, langchain, limits, messages, providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, SYSTEM, text_message
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas.openinference import INVOCATION_PARAMETERS

_KIND = "openinference.span.kind"
INPUT, OUTPUT = "input.value", "output.value"
_HIDDEN = "__REDACTED__"
_SHOW_CONTENT = (
    "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_* variables"
)
_USE_A_SESSION = "run inside openinference.instrumentation.using_session(id)"
_MESSAGES = messages.MessageReader(placeholder=_HIDDEN)


def read(span: Span, kind: Kind | None = None) -> Step:
    metadata = json_mapping(span.attributes.get("metadata"))
    kind = kind or _kind_of(span, metadata)
    if kind is Kind.OTHER and span.attributes.get(_KIND) in (None, "UNKNOWN"):
        return general.read(span)
    step = standard.read_as(span, kind, _MESSAGES)
    step.hints = limits.hints_on(span.attributes.get(INPUT), span.attributes.get(OUTPUT))
    if step.kind is Kind.LLM:
        step.agent_name = step.agent_name or text(metadata.get("lc_agent_name"))
        _read_llm(span, step)
        if not span.details.get("dropped_attributes_count"):
            general.completed(span, step)
    elif step.kind is Kind.TOOL:
        _read_tool(span, step)
    elif step.kind in (Kind.EMBEDDING, Kind.RETRIEVAL):
        _read_lookup(span, step)
    elif step.kind is not Kind.OTHER:
        _read_run(span, step)
    return step


def _kind_of(span: Span, metadata: Attributes) -> Kind:
    attributes = span.attributes
    kind = (text(attributes.get(_KIND)) or "").upper()
    if kind == "LLM" or (not kind and flattened.items(attributes, "llm.input_messages.")):
        return Kind.LLM
    if kind == "TOOL":
        is_handoff = _is_from(span, "openai_agents") and "tool.name" not in attributes
        return Kind.OTHER if is_handoff and span.name.startswith("handoff") else Kind.TOOL
    if kind not in ("AGENT", "CHAIN"):
        return {"EMBEDDING": Kind.EMBEDDING, "RETRIEVER": Kind.RETRIEVAL}.get(kind, Kind.OTHER)
    if _is_from(span, "openai_agents"):
        if "agent.name" in attributes or "graph.node.id" in attributes:
            return Kind.AGENT
        # The SDK's "turn" is one step of an agent's loop.
        return Kind.OTHER if span.name == "turn" else Kind.WRAPPER
    if _is_from(span, "langchain"):
        # Anything with "agent" in its name is said to be one, even a tool.
        return Kind.TOOL if "tool.name" in attributes else langchain.kind_of_chain(span.name, metadata)
    return Kind.AGENT if kind == "AGENT" else Kind.WRAPPER


def _is_from(span: Span, instrumentor: str) -> bool:
    return span.origin.scope_name.replace("-", "_").endswith(instrumentor)


def _read_run(span: Span, step: Step) -> None:
    step.agent_name = text(span.attributes.get("agent.name")) or step.agent_name or span.name or None
    step.inputs = step.inputs or langchain.asked(value(span, INPUT))
    step.outputs = step.outputs or langchain.answered(value(span, OUTPUT))
    if not _is_from(span, "langchain"):
        exchange.fill(step, value(span, INPUT), value(span, OUTPUT), _MESSAGES)
    step.is_generic = step.kind is Kind.WRAPPER
    # The SDK's trace can be opened round several runs, and each of them then has a span of its own beneath it.
    step.may_hold_turns = _is_from(span, "openai_agents") and span.attributes.get(_KIND) == "AGENT"


def _read_lookup(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.provider = text(get("llm.provider") or get("llm.system")) or step.provider
    step.model = text(get("embedding.model_name") or get("llm.model_name")) or step.model
    texts = [text(item.get("embedding.text")) for item in flattened.items(span.attributes, "embedding.embeddings.")]
    step.query = "\n".join(each for each in texts if each and each != _HIDDEN) or None
    exchange.fill(step, value(span, INPUT), flattened.items(span.attributes, "retrieval.documents.") or None)


def _read_tool(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.tool_name = text(get("tool.name")) or step.tool_name or span.name or None
    step.tool_call_id = step.tool_call_id or text(get("tool.id") or get("tool_call.id"))
    given, produced = (None if get(key) == _HIDDEN else get(key) for key in (INPUT, OUTPUT))
    exchange.fill(step, given, produced)


def _read_llm(span: Span, step: Step) -> None:
    attributes = span.attributes
    get = attributes.get
    response = _response(span)
    step.provider = text(get("llm.provider") or get("llm.system")) or step.provider
    step.model = text(get("llm.model_name") or response.get("model")) or step.model or _requested_model(span)
    choice = mapping(next(iter(listed(response.get("choices"))), None))
    step.finish_reason = text(get("llm.finish_reason") or choice.get("finish_reason")) or step.finish_reason
    step.is_streamed |= response.get("object") == "chat.completion.chunk"
    step.response_id = text(response.get("id")) or step.response_id
    step.previous_response_id = text(response.get("previous_response_id")) or step.previous_response_id
    if tools := [
        jsontext.structured(tool.get("tool.json_schema")) for tool in flattened.items(attributes, "llm.tools.")
    ]:
        step.tool_definitions = messages.tool_definitions(tools)
    step.inputs = _MESSAGES.value(_context(span, response)) or step.inputs
    # A stream that failed at once leaves a role and nothing else.
    flat = [
        reply for reply in flat_messages(attributes, "llm.output_messages.") if reply["content"] or reply["tool_calls"]
    ]
    replies = flat or _replies(span, response)
    step.outputs = messages.one_reply(_MESSAGES.value(replies, ASSISTANT)) or step.outputs
    if response and not (step.outputs and step.response_id and step.usage.output_tokens is not None):
        exchange.fill(step, None, response, _MESSAGES)
    if step.finish_reason and not flat and _is_empty(choice, response):
        step.outputs = (text_message(ASSISTANT, ""),)


def _is_empty(choice: Attributes, response: Attributes) -> bool:
    """Whether the provider's own response, OpenAI's or Anthropic's, has a role and nothing that was said."""
    said = [key for key, field in mapping(choice.get("message")).items() if field]
    return said == ["role"] or (response.get("role") == ASSISTANT and response.get("content") == [])


def _context(span: Span, response: Attributes) -> list[Any]:
    flat = flat_messages(span.attributes, "llm.input_messages.")
    if any(message.get("role") != SYSTEM for message in flat) and not span.details.get("dropped_attributes_count"):
        return flat
    # Flattened messages that ran into the attribute limit have gaps, and an old prompt would pass for the new one.
    request = value(span, INPUT)
    if type(request) is dict:
        request = request.get("messages") or request.get("input") or request.get("contents") or request.get("prompt")
    prompts = [item.get("prompt.text") for item in flattened.items(span.attributes, "llm.prompts.")]
    given = listed(request) or prompts or listed(span.attributes.get("llm.prompts"))
    if given and type(given[0]) is list:
        given = [langchain.chat_message(raw) for raw in given[0]]
    instructions = response.get("instructions")
    return [{"role": SYSTEM, "content": instructions}, *given] if given and instructions else given


def _response(span: Span) -> Attributes:
    """The provider's own response, if the span has it. A streamed one comes as the only item of a list."""
    responses = listed(value(span, OUTPUT))
    return mapping(responses[0]) if len(responses) == 1 else {}


def _replies(span: Span, response: Attributes) -> list[Any]:
    if "choices" in response:
        return [mapping(choice).get("message") or mapping(choice).get("text") for choice in listed(response["choices"])]
    if "output" in response:
        return listed(response["output"])
    if choices := flattened.items(span.attributes, "llm.choices."):
        return [choice.get("completion.text") for choice in choices]
    output = value(span, OUTPUT)
    return listed(output) if (type(output) is str and not limits.is_cut(output)) or "role" in response else []


def flat_messages(attributes: Attributes, prefix: str) -> list[Attributes]:
    return [
        {
            "role": item.get("message.role"),
            "name": item.get("message.name"),
            "tool_call_id": item.get("message.tool_call_id"),
            "content": _flat_parts(item)
            or item.get("message.content")
            or flattened.nested(item, "message.content.")
            or None,
            "tool_calls": _flat_tool_calls(item),
        }
        for item in flattened.items(attributes, prefix)
    ]


def _flat_parts(message: Attributes) -> list[Attributes]:
    """Anthropic's tool calls are among the contents as well as among the tool calls."""
    parts = flattened.items(message, "message.contents.")
    return [_flat_part(part) for part in parts if part.get("message_content.type") != "tool_use"]


def _flat_tool_calls(message: Attributes) -> list[Attributes]:
    if name := message.get("message.function_call_name"):
        return [providers.tool_call(None, name, message.get("message.function_call_arguments_json"))]
    calls = flattened.items(message, "message.tool_calls.") or flattened.items(message, "message.contents.")
    return [_flat_tool_call(call) for call in calls if any(key.startswith("tool_call.") for key in call)]


def _flat_part(item: Attributes) -> Attributes:
    if url := item.get("message_content.image.image.url"):
        return providers.media(None if url == _HIDDEN else url, modality="image")
    return {"type": item.get("message_content.type", "text"), "text": item.get("message_content.text")}


def _flat_tool_call(item: Attributes) -> Attributes:
    get = item.get
    return providers.tool_call(get("tool_call.id"), get("tool_call.function.name"), get("tool_call.function.arguments"))


def _requested_model(span: Span) -> str | None:
    return text(json_mapping(span.attributes.get(INVOCATION_PARAMETERS)).get("model"))


def value(span: Span, key: str) -> Any:
    found = span.attributes.get(key)
    return None if found == _HIDDEN else values.decoded(found)


def instrumentor(name: str, read: Callable[[Span], Step], content_keys: tuple[str, ...] = ()) -> Dialect:
    """The dialect of the instrumentor for one framework, in Python or JavaScript."""
    scopes = (
        f"openinference.instrumentation.{name}",
        f"@arizeai/openinference-instrumentation-{name.replace('_', '-')}",
    )
    return Dialect(
        name=name.replace("_", "-"),
        claims=lambda span: span.origin.scope_name.startswith(scopes),
        read=read,
        advice=advice(_SHOW_CONTENT, _USE_A_SESSION),
        content_keys=content_keys,
    )


DIALECT = Dialect(
    name="openinference",
    claims=lambda span: _KIND in span.attributes or "openinference" in span.origin.scope_name,
    read=read,
    session_id=lambda attributes: values.session_id(json_mapping(attributes.get("metadata"))),
    advice=advice(
        f"{_SHOW_CONTENT}, and with the OpenAI Agents SDK leave trace_include_sensitive_data on",
        f"{_USE_A_SESSION}, or give LangGraph a configurable.thread_id",
    ),
    content_keys=(
        INPUT,
        OUTPUT,
        "input.images",
        "output.images",
        "llm.input_messages",
        "llm.output_messages",
        "llm.prompts",
        "llm.choices",
        "llm.function_call",
        "llm.prompt_template",
        "llm.tools",
        INVOCATION_PARAMETERS,
        "tool.parameters",
        "tool_call.function.arguments",
        "retrieval.documents",
        "reranker.query",
        "reranker.input_documents",
        "reranker.output_documents",
        "embedding.embeddings",
    ),
    advised_scopes=("openinference", "@arizeai/openinference"),
)
