"""The OpenTelemetry GenAI conventions, in their current and older spellings. Most other dialects start from here."""

import re
from typing import Any

from turnscope_collector.decode.records import STATUS_ERROR, Span
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import events, exchange, messages, spellings, usage
from turnscope_collector.dialects.dialect import advice
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_KINDS = {
    "chat": Kind.LLM,
    "generate_content": Kind.LLM,
    "text_completion": Kind.LLM,
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
    "invoke_workflow": Kind.WRAPPER,
    "turn": Kind.WRAPPER,
    "embeddings": Kind.EMBEDDING,
    "retrieval": Kind.RETRIEVAL,
}
_OPERATIONS = tuple(_KINDS)
# Operations that may name a model and count tokens without being a call that replies.
_NO_MODEL_CALL = re.compile("agent|workflow|chain|embed|rerank|cycle|swarm|graph|fetch_response|conversation|usage")
_NO_NAMES = ("unknown", "None", "null", "undefined")
_MCP_METHOD, _MCP_TOOL_CALL = "mcp.method.name", "tools/call"
_QUERY, _DOCUMENTS = "gen_ai.retrieval.query.text", "gen_ai.retrieval.documents"
_LIST_OPENINGS = ('[{"role"', '[{"parts"', "[]")
# Where messages were before version 1.28.
_PROMPT, _COMPLETION = "gen_ai.prompt", "gen_ai.completion"


def bare_step(span: Span, kind: Kind) -> Step:
    """What any span can say: its place in the trace, whether it failed, and the ids it carries."""
    get = span.attributes.get
    return Step(
        kind=kind,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        name=span.name,
        error=_error(span) if span.status_code == STATUS_ERROR or get(names.ERROR_TYPE) else None,
        instrumentor=span.origin.scope_name,
        service_name=text(span.origin.resource.get(names.SERVICE_NAME)),
        resource=span.origin.resource,
        conversation_id=text(get(names.CONVERSATION_ID)),
        conversation_name=text(get(names.CONVERSATION_NAME)),
        session_id=text(get(names.SESSION_ID)),
        call_id=text(get(names.AGENT_CALL_ID)),
        agent_name=text(get(names.AGENT_NAME)),
    )


def kind_of(span: Span) -> Kind:
    attributes = span.attributes
    operation = text(attributes.get(names.OPERATION))
    if operation in _KINDS:
        return Kind.OTHER if operation == "invoke_workflow" and is_session(span.name) else _KINDS[operation]
    # AG2 calls one exchange between its agents a conversation.
    if span.name == "turn" or (operation == "conversation" and names.INPUT_MESSAGES in attributes):
        return Kind.WRAPPER
    if attributes.get(_MCP_METHOD) == _MCP_TOOL_CALL and names.TOOL_NAME in attributes:
        return Kind.TOOL
    if operation is None and span.name.startswith(_OPERATIONS):
        # Older instrumentations name the operation only in the span's name.
        named = _KINDS.get(span.name.partition(" ")[0], Kind.OTHER)
        if named not in (Kind.WRAPPER, Kind.OTHER) and any(key.startswith("gen_ai.") for key in attributes):
            return named
    answered = names.REQUEST_MODEL in attributes and usage.from_attributes(attributes).output_tokens is not None
    if answered and not (_NO_MODEL_CALL.search(operation or "") or is_session(span.name)):
        return kind_of_model(text(attributes[names.REQUEST_MODEL]))
    return Kind.OTHER


def kind_of_model(model: str | None) -> Kind:
    """Some producers count zero output tokens for a model that never replies."""
    name = (model or "").lower()
    return Kind.EMBEDDING if "embed" in name else Kind.OTHER if "rerank" in name else Kind.LLM


def is_session(span_name: str) -> bool:
    """A span round a whole session holds turns, and is none itself."""
    return spellings.words(span_name).endswith(("session", "conversation"))


def read_as(span: Span, kind: Kind, reader: messages.MessageReader = exchange.MESSAGES) -> Step:
    step = bare_step(span, kind)
    if kind is Kind.TOOL:
        _read_tool(span, step)
    elif kind is not Kind.OTHER:
        get = span.attributes.get
        step.provider = text(get(names.PROVIDER) or get("gen_ai.system"))
        answered_by = get(names.RESPONSE_MODEL)
        step.model = text(answered_by if answered_by and answered_by not in _NO_NAMES else get(names.REQUEST_MODEL))
        step.previous_response_id = text(get(names.PREVIOUS_RESPONSE_ID))
        step.usage = usage.from_attributes(span.attributes, step.model)
        if kind in (Kind.EMBEDDING, Kind.RETRIEVAL):
            _read_lookup(span, step)
        else:
            (_read_llm if kind is Kind.LLM else _read_agent)(span, step)
            _read_messages(span, step, reader)
    return step


def read(span: Span) -> Step:
    return read_as(span, kind_of(span))


def _read_messages(span: Span, step: Step, reader: messages.MessageReader) -> None:
    get = span.attributes.get
    is_current = names.INPUT_MESSAGES in span.attributes or names.OUTPUT_MESSAGES in span.attributes
    given, produced = (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES) if is_current else (_PROMPT, _COMPLETION)
    other_input, other_output = get(given), get(produced)
    if _is_conventional(other_input):
        step.inputs, other_input = reader.attribute(span, given), None
    if _is_conventional(other_output):
        outputs, other_output = reader.attribute(span, produced, ASSISTANT) or (), None
        step.outputs = messages.one_reply(outputs) if step.kind is Kind.LLM else outputs
        step.has_empty_reply = not outputs and "role" in str(get(produced))
    exchange.fill(step, other_input, other_output, reader)


def _is_conventional(value: Any) -> bool:
    """Whether this opens as a list of messages does. Those are read without parsing the ones seen before."""
    if type(value) is list:
        return not value or "role" in values.mapping(value[0])
    return type(value) is str and value.startswith(_LIST_OPENINGS)


def _read_lookup(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.data_source = text(get("gen_ai.data_source.id"))
    step.query = text(get(_QUERY))
    exchange.fill(step, get(names.INPUT_MESSAGES), get(_DOCUMENTS))


def _read_llm(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.instructions = messages.instructions(get(names.SYSTEM_INSTRUCTIONS))
    step.tool_definitions = messages.tool_definitions(get(names.TOOL_DEFINITIONS))
    step.response_id = text(get(names.RESPONSE_ID))
    if reasons := get(names.FINISH_REASONS):
        reasons = values.decoded(reasons)
        step.finish_reason = text(reasons[0] if type(reasons) is list and reasons else reasons)
    if (seconds := values.amount(get(names.TIME_TO_FIRST_CHUNK))) is not None:
        step.time_to_first_chunk_ms = seconds * 1000
    step.is_streamed = get(names.REQUEST_STREAM) is True


def _read_agent(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.agent_name = step.agent_name or text(get(names.WORKFLOW_NAME)) or _subject(span, "invoke_agent ")
    step.is_imported = get(names.IMPORTED) is True
    step.agent_id = text(get(names.AGENT_ID))
    step.agent_version = text(get(names.AGENT_VERSION))
    step.instructions = messages.instructions(get(names.SYSTEM_INSTRUCTIONS))


def _read_tool(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.tool_name = text(get(names.TOOL_NAME)) or _subject(span, "execute_tool ")
    step.is_relay = _MCP_METHOD in span.attributes
    step.tool_call_id = text(get(names.TOOL_CALL_ID))
    step.arguments = values.decoded(get(names.TOOL_ARGUMENTS))
    step.result = values.decoded(get(names.TOOL_RESULT))


def _subject(span: Span, operation: str) -> str | None:
    return text(span.name.removeprefix(operation)) if span.name.startswith(operation) else None


def _error(span: Span) -> str:
    if summary := span.status_message.partition("Traceback (most recent call last)")[0].strip():
        return summary
    for event in reversed(span.events):
        if event.name == "exception":
            said = [text(event.attributes.get(f"exception.{field}")) for field in ("type", "message")]
            if any(said):
                return ": ".join(filter(None, said))
    return text(span.attributes.get(names.ERROR_TYPE)) or span.status_message or "failed"


ADVICE = advice(
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or your instrumentation's own switch"
)
CONTENT_KEYS = (
    names.INPUT_MESSAGES,
    names.OUTPUT_MESSAGES,
    names.SYSTEM_INSTRUCTIONS,
    names.TOOL_DEFINITIONS,
    names.TOOL_ARGUMENTS,
    names.TOOL_RESULT,
    _PROMPT,
    _COMPLETION,
    "gen_ai.retrieval.query",
    _DOCUMENTS,
    "gen_ai.evaluation.explanation",
    *events.CONTENT_KEYS,
)
