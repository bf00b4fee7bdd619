"""Langfuse's SDKs, with their decorator, their OpenAI wrapper and their LangChain handler."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import general, values
from turnscope_collector.dialects.common import flattened, langchain, messages
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, mapping, text
from turnscope_collector.normalised.step import Kind, Step

_OBSERVATION = "langfuse.observation."
_TYPE, _INPUT, _OUTPUT, _METADATA = (_OBSERVATION + name for name in ("type", "input", "output", "metadata"))
_TRACE_INPUT, _TRACE_OUTPUT = "langfuse.trace.input", "langfuse.trace.output"
_KINDS: dict[str | None, Kind] = {
    "generation": Kind.LLM,
    "tool": Kind.TOOL,
    "agent": Kind.AGENT,
    "span": Kind.WRAPPER,
    "chain": Kind.WRAPPER,
    "embedding": Kind.EMBEDDING,
    "retriever": Kind.RETRIEVAL,
}


def _read(span: Span) -> Step:
    get = span.attributes.get
    metadata = _metadata(span.attributes)
    kind = langchain.corrected_kind(_KINDS.get(text(get(_TYPE)), Kind.OTHER), span.name, metadata)
    given, produced, tools = get(_INPUT), get(_OUTPUT), None
    if kind in (Kind.AGENT, Kind.WRAPPER):
        given, produced = given or get(_TRACE_INPUT), produced or get(_TRACE_OUTPUT)
    elif kind is Kind.LLM and type(listed := jsontext.structured(given)) is list:
        # The LangChain handler appends each tool's definition to the messages.
        given = [item for item in listed if not _is_definition(item)]
        tools = [item["content"] for item in listed if _is_definition(item)]
    step = general.read_function(span, kind, given, produced)
    step.tool_definitions = step.tool_definitions or messages.tool_definitions(tools)
    if get(_OBSERVATION + "level") == "ERROR":
        step.error = step.error or text(get(_OBSERVATION + "status_message")) or "failed"
    return step


def _metadata(attributes: Attributes) -> Attributes:
    members = flattened.members(attributes, f"{_METADATA}.")
    return json_mapping(attributes.get(_METADATA)) | {key: values.decoded(value) for key, value in members.items()}


def _is_definition(item: Any) -> bool:
    fields = mapping(item)
    is_schema = not mapping(fields.get("content")).keys().isdisjoint(("function", "input_schema", "parameters"))
    return is_schema and fields.get("role") == "tool" and "tool_call_id" not in fields


DIALECT = Dialect(
    name="langfuse",
    claims=lambda span: _TYPE in span.attributes and span.origin.scope_name.startswith("langfuse"),
    read=_read,
    advice=advice(
        "leave capture_input and capture_output on in @observe, and check the client's mask function",
        "run inside langfuse.propagate_attributes(session_id=id)",
    ),
    content_keys=(_INPUT, _OUTPUT, _TRACE_INPUT, _TRACE_OUTPUT, _OBSERVATION + "status_message"),
    session_id=general.session_id,
)
