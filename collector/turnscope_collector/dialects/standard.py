"""The OpenTelemetry GenAI conventions, in their current and older spellings. Most other dialects start from here."""

from turnscope_collector.decode.records import STATUS_ERROR, Attributes, Span
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import events, messages
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import first_count, text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import Kind, Step, Usage
from turnscope_schemas import attributes as names

_KINDS = {
    "chat": Kind.LLM,
    "generate_content": Kind.LLM,
    "text_completion": Kind.LLM,
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
    "invoke_workflow": Kind.WRAPPER,
    "turn": Kind.WRAPPER,
}
_INPUT_TOKENS = (names.INPUT_TOKENS, "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = (names.OUTPUT_TOKENS, "gen_ai.usage.completion_tokens")
_CACHE_READ_TOKENS = (names.CACHE_READ_TOKENS, "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read_tokens")
_CACHE_WRITE_TOKENS = (
    names.CACHE_WRITE_TOKENS,
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.cache_write_tokens",
)
_REASONING_TOKENS = (names.REASONING_TOKENS, "gen_ai.usage.reasoning_tokens")
# Where messages were before version 1.28.
_PROMPT, _COMPLETION = "gen_ai.prompt", "gen_ai.completion"

_MESSAGES = messages.MessageReader()


def bare_step(span: Span, kind: Kind) -> Step:
    """What any span can say: its place in the trace, whether it failed, and the ids it carries."""
    get = span.attributes.get
    return Step(
        kind=kind,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        error=_error(span) if span.status_code == STATUS_ERROR or get(names.ERROR_TYPE) else None,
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
        return _KINDS[operation]
    if span.name == "turn":
        return Kind.WRAPPER
    if operation is None:
        # Older instrumentations name the operation only in the span's name.
        named = _KINDS.get(span.name.partition(" ")[0], Kind.OTHER)
        if named is not Kind.WRAPPER and any(key.startswith("gen_ai.") for key in attributes):
            answered = names.REQUEST_MODEL in attributes and first_count(attributes, _OUTPUT_TOKENS) is not None
            return Kind.LLM if named is Kind.OTHER and answered else named
    return Kind.OTHER


def read_as(span: Span, kind: Kind, reader: messages.MessageReader = _MESSAGES) -> Step:
    step = bare_step(span, kind)
    if kind is Kind.TOOL:
        _read_tool(span, step)
    elif kind is not Kind.OTHER:
        get = span.attributes.get
        step.provider = text(get(names.PROVIDER) or get("gen_ai.system"))
        step.model = text(get(names.RESPONSE_MODEL) or get(names.REQUEST_MODEL))
        step.previous_response_id = text(get(names.PREVIOUS_RESPONSE_ID))
        step.usage = read_usage(span.attributes)
        step.inputs = reader.attribute(span, names.INPUT_MESSAGES)
        step.outputs = reader.attribute(span, names.OUTPUT_MESSAGES, ASSISTANT) or ()
        if step.inputs is None and not step.outputs:
            step.inputs = reader.attribute(span, _PROMPT)
            step.outputs = reader.attribute(span, _COMPLETION, ASSISTANT) or ()
        (_read_llm if kind is Kind.LLM else _read_agent)(span, step)
    return step


def read_usage(attributes: Attributes) -> Usage:
    return Usage(
        first_count(attributes, _INPUT_TOKENS),
        first_count(attributes, _OUTPUT_TOKENS),
        first_count(attributes, _CACHE_READ_TOKENS),
        first_count(attributes, _CACHE_WRITE_TOKENS),
        first_count(attributes, _REASONING_TOKENS),
        values.amount(attributes.get("gen_ai.usage.cost")),
    )


def read(span: Span) -> Step:
    return read_as(span, kind_of(span))


def _read_llm(span: Span, step: Step) -> None:
    get = span.attributes.get
    step.outputs = messages.one_reply(step.outputs)
    step.instructions = messages.instructions(get(names.SYSTEM_INSTRUCTIONS))
    step.tool_definitions = messages.tool_definitions(get(names.TOOL_DEFINITIONS))
    step.response_id = text(get(names.RESPONSE_ID))
    if reasons := get(names.FINISH_REASONS):
        reasons = values.decoded(reasons)
        step.finish_reason = text(reasons[0] if type(reasons) is list and reasons else reasons)
    if (seconds := values.amount(get(names.TIME_TO_FIRST_CHUNK))) is not None:
        step.time_to_first_chunk_ms = seconds * 1000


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


DIALECT = Dialect(
    name="genai",
    claims=lambda span: True,
    read=read,
    advice=advice(
        "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or your instrumentation's own switch"
    ),
    content_keys=(
        names.INPUT_MESSAGES,
        names.OUTPUT_MESSAGES,
        names.SYSTEM_INSTRUCTIONS,
        names.TOOL_DEFINITIONS,
        names.TOOL_ARGUMENTS,
        names.TOOL_RESULT,
        _PROMPT,
        _COMPLETION,
        "gen_ai.retrieval.query",
        "gen_ai.retrieval.documents",
        "gen_ai.evaluation.explanation",
        *events.CONTENT_KEYS,
    ),
)
