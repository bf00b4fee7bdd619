"""Genkit, whose spans hold each action's input and output as JSON."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, values
from turnscope_collector.dialects.common import providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.message import REASONING
from turnscope_collector.normalised.step import Kind, Step

_TYPE, _INPUT, _OUTPUT = "genkit:type", "genkit:input", "genkit:output"
_KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("flow", "util", "helper", "dotprompt", "executable-prompt"), Kind.WRAPPER),
    **dict.fromkeys(("tool", "tool.v2"), Kind.TOOL),
    "agent": Kind.AGENT,
    "model": Kind.LLM,
    "embedder": Kind.EMBEDDING,
    "retriever": Kind.RETRIEVAL,
}


def _read(span: Span) -> Step:
    get = span.attributes.get
    kind = _KINDS.get(text(get("genkit:metadata:subtype") or get(_TYPE)), Kind.OTHER)
    given, produced = get(_INPUT), get(_OUTPUT)
    if kind is not Kind.TOOL:
        given, produced = _respelled(given), _respelled(produced)
    step = general.read_function(span, kind, given, produced)
    if kind in (Kind.LLM, Kind.EMBEDDING):
        plugin, _, step.model = span.name.partition("/") if "/" in span.name else ("", "", span.name)
        step.provider = plugin or None
    return step


def _respelled(value: Any) -> Any:
    """A request or a response with the conventions' parts, or a retriever's query or documents as text."""
    fields = dict(mapping(jsontext.structured(value)))
    if not fields:
        return values.decoded(value)
    if "messages" in fields:
        fields["messages"] = [*map(_message, listed(fields["messages"]))]
    if "message" in fields:
        fields["message"] = _message(fields["message"])
        fields.pop("candidates", None)
        # A plugin may leave cached and reasoning tokens in the provider's own response.
        fields["token_usage"] = mapping(fields.get("raw")).get("usage")
    if type(fields.get("query")) is dict:
        fields["query"] = _document(fields["query"]).get("content")
    if "documents" in fields:
        fields["documents"] = [*map(_document, listed(fields["documents"]))]
    return fields


def _message(raw: Any) -> Any:
    content = mapping(raw).get("content")
    return {"role": raw.get("role"), "parts": [*map(_part, content)]} if type(content) is list else raw


def _part(raw: Any) -> Any:
    get = mapping(raw).get
    if call := mapping(get("toolRequest")):
        return providers.tool_call(call.get("ref"), call.get("name"), call.get("input"))
    if result := mapping(get("toolResponse")):
        return providers.tool_result(result.get("ref"), result.get("name"), result.get("output"))
    if media := mapping(get("media")):
        return providers.media(media.get("url"), media.get("contentType"))
    return {"type": REASONING, "content": get("reasoning")} if get("reasoning") else raw


def _document(raw: Any) -> dict[str, Any]:
    texts = [text(mapping(part).get("text")) for part in listed(mapping(raw).get("content"))]
    return mapping(raw) | {"content": "\n".join(filter(None, texts))}


DIALECT = Dialect(
    name="genkit",
    claims=lambda span: _TYPE in span.attributes,
    read=_read,
    advice=advice(
        "export with a span processor of your own, since Google Cloud's plugin redacts inputs and outputs",
        "use a chat session, or put gen_ai.conversation.id on a span above the flow",
    ),
    content_keys=(_INPUT, _OUTPUT),
    session_id=lambda attributes: text(attributes.get("genkit:sessionId")),
)
