"""The Vercel AI SDK. Version 7 follows the conventions; up to version 6 it has `ai.*` attributes of its own."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import messages, providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, REASONING, Part
from turnscope_collector.normalised.step import Kind, Step

_OPERATION = "ai.operationId"
_KINDS = {
    **dict.fromkeys(("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject"), Kind.AGENT),
    **dict.fromkeys(("ai.generateText.doGenerate", "ai.generateObject.doGenerate"), Kind.LLM),
    **dict.fromkeys(("ai.streamText.doStream", "ai.streamObject.doStream"), Kind.LLM),
    **dict.fromkeys(("ai.embed.doEmbed", "ai.embedMany.doEmbed"), Kind.EMBEDDING),
    "ai.toolCall": Kind.TOOL,
}


def _read(span: Span) -> Step:
    attributes = span.attributes
    operation = text(attributes.get(_OPERATION))
    step = standard.read_as(span, _KINDS.get(operation, Kind.OTHER) if operation else standard.kind_of(span))
    if operation and step.kind is Kind.TOOL:
        step.tool_name = text(attributes.get("ai.toolCall.name"))
        step.tool_call_id = text(attributes.get("ai.toolCall.id"))
        step.arguments = values.decoded(attributes.get("ai.toolCall.args"))
        step.result = values.decoded(attributes.get("ai.toolCall.result"))
    elif operation and step.kind is not Kind.OTHER:
        _read_generation(attributes, step)
        {Kind.LLM: _read_llm, Kind.AGENT: _read_run, Kind.EMBEDDING: _read_embedding}[step.kind](span, step)
    return step


def _read_generation(attributes: Attributes, step: Step) -> None:
    """What a run and its model calls both say."""
    get = attributes.get
    step.agent_name = text(get("ai.telemetry.functionId")) or step.agent_name
    # The provider is named with the API that was used, as in "openai.chat".
    step.provider = (text(get("ai.model.provider")) or "").partition(".")[0] or None
    step.model = step.model or text(get("ai.response.model") or get("ai.model.id"))


def _read_embedding(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.query = "\n".join([jsontext.as_text(values.unquoted(each)) for each in listed(get("ai.values"))]) or None
    step.usage = step.usage._replace(input_tokens=values.count(get("ai.usage.tokens")))


def _read_run(span: Span, step: Step) -> None:
    get = span.attributes.get
    prompt = json_mapping(get("ai.prompt"))
    step.inputs = _MESSAGES.value(listed(prompt.get("messages") or prompt.get("prompt"))) or None
    if answer := text(get("ai.response.text") or get("ai.response.object")):
        step.outputs = _MESSAGES.value([answer], ASSISTANT)


def _read_llm(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.inputs = _MESSAGES.attribute(span, "ai.prompt.messages")
    step.tool_definitions = messages.tool_definitions([*map(jsontext.structured, listed(get("ai.prompt.tools")))])
    step.time_to_first_chunk_ms = values.amount(get("ai.response.msToFirstChunk"))
    parts: list[Any] = []
    if thought := get("ai.response.reasoning"):
        parts.append({"type": REASONING, "content": thought})
    if words := text(get("ai.response.text") or get("ai.response.object") or get("ai.result.text")):
        parts.append(words)
    calls = listed(jsontext.structured(get("ai.response.toolCalls")))
    parts += [{**call, "type": "tool-call"} for call in calls if type(call) is dict]
    step.outputs = messages.one_reply(_MESSAGES.item({"role": ASSISTANT, "parts": parts}))


def _read_part(raw: Any) -> Part:
    get = mapping(raw).get
    kind = get("type")
    if kind in ("file", "image"):
        source, modality = (get("data"), None) if kind == "file" else (get("image"), kind)
        raw = providers.media(source, get("mediaType", get("mimeType")), modality)
    return messages.standard_part(raw)


_MESSAGES = messages.MessageReader(_read_part)

DIALECT = Dialect(
    name="vercel-ai",
    claims=lambda span: _OPERATION in span.attributes or span.origin.scope_name == "gen_ai",
    read=_read,
    session_id=lambda attributes: (
        values.session_id(attributes, "ai.telemetry.metadata.") or values.session_id(attributes, "ai.settings.context.")
    ),
    advice=advice(
        "leave recordInputs and recordOutputs on in the call's telemetry settings",
        "pass runtimeContext: { sessionId } with telemetry.includeRuntimeContext: { sessionId: true } and register "
        "new OpenTelemetry({ runtimeContext: true }), or in AI SDK 6 set experimental_telemetry.metadata.sessionId",
    ),
    content_keys=(
        "ai.prompt",
        *(f"ai.response.{field}" for field in ("text", "object", "reasoning", "toolCalls", "files")),
        *(f"ai.toolCall.{field}" for field in ("args", "result")),
        *(f"ai.{field}" for field in ("value", "values", "embedding", "embeddings", "documents", "request.text")),
        *(f"ai.{field}" for field in ("result", "decision", "extraction")),
    ),
)
