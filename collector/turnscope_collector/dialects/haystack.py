"""Haystack, under its own tracer or OpenInference's. Both write some messages as JSON, and others as reprs."""

from typing import Any

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, openinference, standard, values
from turnscope_collector.dialects.common import exchange, providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TEXT
from turnscope_collector.normalised.step import Kind, Step

# For each span's name: its kind, and the attributes with its input and output.
_SPANS = {
    "haystack.agent.run": (Kind.AGENT, "haystack.agent.input", "haystack.agent.output"),
    "haystack.agent.step.llm": (Kind.LLM, "haystack.agent.step.llm.input", "haystack.agent.step.llm.output"),
    "haystack.agent.step.tool": (Kind.TOOL, "haystack.agent.step.tool.input", "haystack.agent.step.tool.output"),
    "haystack.component.run": (Kind.OTHER, "haystack.component.input", "haystack.component.output"),
    **dict.fromkeys(
        ("haystack.pipeline.run", "haystack.async_pipeline.run"),
        (Kind.WRAPPER, "haystack.pipeline.input_data", "haystack.pipeline.output_data"),
    ),
}
_COMPONENTS = {"Generator": Kind.LLM, "Retriever": Kind.RETRIEVAL, "Embedder": Kind.EMBEDDING}


def _read(span: Span) -> Step:
    get = span.attributes.get
    kind, input_key, output_key = _SPANS[span.name]
    component = text(get("haystack.component.type")) or ""
    kind = next((each for ending, each in _COMPONENTS.items() if component.endswith(ending)), kind)
    if kind is Kind.OTHER:
        return standard.bare_step(span, kind)
    if kind is Kind.TOOL:
        step = general.read_as(span, kind, get(input_key), get(output_key))
        if get("haystack.tool.error") is True:
            step.result = step.error = text(mapping(step.result).get("error")) or "failed"
        return step
    step = standard.read_as(span, kind)
    step.is_generic = kind is Kind.WRAPPER
    exchange.fill(step, _fields(get(input_key), kind), _fields(get(output_key), kind))
    return step


def _read_openinference(span: Span) -> Step:
    """Its flattened messages lack tool calls and results, which the reprs have."""
    step = openinference.read(span)
    if step.kind in (Kind.LLM, Kind.WRAPPER):
        step.agent_name = step.agent_name and step.agent_name.partition(".")[0]
        own = standard.bare_step(span, step.kind)
        given, produced = (openinference.value(span, key) for key in (openinference.INPUT, openinference.OUTPUT))
        exchange.fill(own, _fields(given, step.kind), _fields(produced, step.kind))
        if step.kind is Kind.WRAPPER or (own.inputs and own.outputs):
            step.inputs, step.outputs = own.inputs, own.outputs
        step.finish_reason = step.finish_reason or own.finish_reason
        step.usage = own.usage if own.usage.output_tokens is not None else step.usage
    return step


def _fields(value: Any, kind: Kind) -> dict[str, Any] | None:
    """A component's input or output, or those of all the components of a pipeline, with its messages respelled."""
    fields = mapping(values.structure(value))
    if kind is Kind.WRAPPER:
        components = mapping(fields.get("data")) or fields
        fields = {key: each for sockets in components.values() for key, each in mapping(sockets).items()} | fields
    found = {key: each for key, each in fields.items() if key in ("query", "question", "prompt", "text", "documents")}
    for key in ("messages", "replies"):
        if said := listed(fields.get(key)):
            # A generator that is not for chat replies with strings, and has their details beside them.
            meta = next(iter(listed(fields.get("meta"))), None)
            found[key] = [_message(each, "assistant" if key == "replies" else "user", meta) for each in said]
    return found or None


def _message(raw: Any, role: str, meta: Any) -> Any:
    fields = {key.lstrip("_"): value for key, value in mapping(values.structure(raw)).items()}
    if type(fields.get("content")) is not list:
        return {"role": role, "content": raw, "meta": meta}
    return {"role": fields.get("role"), "parts": [*map(_part, fields["content"])], "meta": fields.get("meta")}


def _part(raw: Any) -> Any:
    fields = mapping(raw)
    get = mapping(next(iter(fields.values())) if len(fields) == 1 and "text" not in fields else fields).get
    if origin := mapping(get("origin")):
        return providers.tool_result(origin.get("id"), origin.get("tool_name"), get("result"))
    if get("tool_name"):
        return providers.tool_call(get("id"), get("tool_name"), get("arguments"))
    if get("base64_image"):
        return providers.media(get("base64_image"), get("mime_type"), "image")
    if get("reasoning_text"):
        return {"type": REASONING, "content": get("reasoning_text")}
    return {"type": TEXT, "content": fields["text"]} if "text" in fields else raw


DIALECT = Dialect(
    name="haystack",
    claims=lambda span: span.name in _SPANS,
    read=_read,
    advice=advice("set HAYSTACK_CONTENT_TRACING_ENABLED=true, without which there are no token counts either"),
    content_keys=tuple({key: None for _, *keys in _SPANS.values() for key in keys}),
)
OPENINFERENCE_DIALECT = openinference.instrumentor("haystack", _read_openinference)
