"""Monocle, which lists what a span is about as numbered entities, and has its content in events."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, values
from turnscope_collector.dialects.common import flattened
from turnscope_collector.dialects.dialect import GENERAL_ADVICE, Dialect
from turnscope_collector.dialects.values import json_mapping, listed, text
from turnscope_collector.normalised.step import Kind, Step

_KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("inference", "inference.framework", "inference.modelapi"), Kind.LLM),
    **dict.fromkeys(("embedding", "embedding.modelapi"), Kind.EMBEDDING),
    **dict.fromkeys(("agentic.request", "agentic.turn"), Kind.WRAPPER),
    **dict.fromkeys(("agentic.tool.invocation", "agentic.mcp.invocation"), Kind.TOOL),
    "agentic.invocation": Kind.AGENT,
    "retrieval": Kind.RETRIEVAL,
}


def _read(span: Span) -> Step:
    kind = _KINDS.get(text(span.attributes.get("span.type")), Kind.OTHER)
    content = {key: value for event in span.events for key, value in event.attributes.items()}
    given, produced = content.get("input"), content.get("response")
    if kind is Kind.LLM:
        given, produced = _messages(given), _messages(produced)
    step = general.read_as(span, kind, given, produced)
    # An entity's type begins with what it is, as in "model.llm.gpt-4o".
    entities = reversed(flattened.items(span.attributes, "entity."))
    names = {str(entity.get("type")).partition(".")[0]: text(entity.get("name")) for entity in entities}
    step.model = names.get("model") or step.model
    if kind is Kind.AGENT:
        step.agent_name = names.get("agent")
    elif kind is Kind.TOOL:
        step.tool_name, step.result = names.get("tool") or step.tool_name, values.structure(step.result)
    return step


def _messages(value: object) -> list[object] | None:
    """Each is the JSON text of an object with its role as the only key."""
    found: list[object] = []
    for item in listed(value):
        said = json_mapping(item)
        found += (
            [{"role": role, "content": words} for role, words in said.items() if words] if len(said) == 1 else [item]
        )
    return found or None


DIALECT = Dialect(
    name="monocle",
    claims=lambda span: span.origin.scope_name.startswith("monocle") or "monocle_apptrace.version" in span.attributes,
    read=_read,
    advice=GENERAL_ADVICE,
    session_id=lambda attributes: text(attributes.get("scope.agentic.session")),
)
