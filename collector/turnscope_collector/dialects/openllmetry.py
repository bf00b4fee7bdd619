"""OpenLLMetry, Traceloop's SDK: messages by the conventions since 0.6x, and flattened before."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common import exchange, flattened, langchain, messages, usage
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import json_mapping, mapping, text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_KIND = "traceloop.span.kind"
_REQUEST_TYPE = "llm.request.type"
_REQUEST_KINDS: dict[str | None, Kind] = {"chat": Kind.LLM, "completion": Kind.LLM, "embedding": Kind.EMBEDDING}
_NAME, _INPUT, _OUTPUT = "traceloop.entity.name", "traceloop.entity.input", "traceloop.entity.output"
_PROPERTY = "traceloop.association.properties."
_PROMPT, _COMPLETION, _FUNCTIONS = "gen_ai.prompt.", "gen_ai.completion.", "llm.request.functions."
# The first reply's attributes are set last, so they outlive those that the attribute limit drops.
_MARKERS = (_KIND, _REQUEST_TYPE, "traceloop.workflow.name", f"{_PROMPT}0.content", f"{_COMPLETION}0.role")
_SESSION_KEYS = tuple(_PROPERTY + name for name in values.SESSION_NAMES)
_LANGCHAIN_SCOPE = "opentelemetry.instrumentation.langchain"
_BEDROCK_SCOPE = "opentelemetry.instrumentation.bedrock"
_SCOPES = (
    _LANGCHAIN_SCOPE,
    _BEDROCK_SCOPE,
    "opentelemetry.instrumentation.openai.v1",
    "opentelemetry.instrumentation.anthropic",
)
_MESSAGES = messages.MessageReader()


def _claims(span: Span) -> bool:
    keys = span.attributes.keys()
    return span.origin.scope_name in _SCOPES or not (keys.isdisjoint(_MARKERS) and keys.isdisjoint(_SESSION_KEYS))


def _read(span: Span) -> Step:
    attributes = span.attributes
    step = standard.read_as(span, _kind_of(span), _MESSAGES)
    if step.kind is Kind.LLM:
        _read_llm(attributes, step)
        if span.origin.scope_name == _BEDROCK_SCOPE:
            step.usage = usage.from_attributes(attributes, step.model, cache_is_apart=True)
        general.completed(span, step)
    elif step.kind is Kind.TOOL:
        _read_tool(attributes, step)
    elif step.kind is Kind.EMBEDDING:
        step.query = (
            "\n".join(text(item.get("content")) or "" for item in flattened.items(attributes, _PROMPT)) or step.query
        )
    elif step.kind in (Kind.AGENT, Kind.WRAPPER):
        _read_run(span, step)
    return step


def _kind_of(span: Span) -> Kind:
    attributes = span.attributes
    kind = attributes.get(_KIND)
    if kind in ("workflow", "task") and span.origin.scope_name == _LANGCHAIN_SCOPE:
        return _kind_of_chain(attributes)
    if kind in ("workflow", "agent", "tool"):
        return Kind.WRAPPER if kind == "workflow" else Kind(kind)
    if _REQUEST_TYPE in attributes:
        return _REQUEST_KINDS.get(text(attributes[_REQUEST_TYPE])) or standard.kind_of(span)
    conventional = standard.kind_of(span)
    if conventional is Kind.AGENT and f"{_PROPERTY}langgraph_step" in attributes:
        return Kind.OTHER  # It only announces a graph inside another. The work is under the task beside it.
    return Kind.LLM if conventional is Kind.OTHER and f"{_COMPLETION}0.role" in attributes else conventional


def _kind_of_chain(attributes: Attributes) -> Kind:
    is_outermost = attributes[_KIND] == "workflow"
    if is_outermost and names.OPERATION in attributes:
        return Kind.WRAPPER  # A graph's run has an agent span above this one.
    metadata = {key.removeprefix(_PROPERTY): value for key, value in attributes.items() if key.startswith(_PROPERTY)}
    kind = langchain.kind_of_chain(text(attributes.get(_NAME)), metadata)
    return Kind.OTHER if kind is Kind.WRAPPER and not is_outermost else kind


def _read_run(span: Span, step: Step) -> None:
    get = span.attributes.get
    # gen_ai.agent.name is inherited from the agent above.
    step.agent_name = text(get(_NAME)) or step.agent_name
    step.is_generic = step.kind is Kind.WRAPPER
    if span.origin.scope_name != _LANGCHAIN_SCOPE:
        exchange.fill(step, values.decoded(get(_INPUT)), values.decoded(get(_OUTPUT)))
    else:
        step.inputs = step.inputs or langchain.asked(json_mapping(get(_INPUT)).get("inputs"))
        step.outputs = step.outputs or langchain.answered(json_mapping(get(_OUTPUT)).get("outputs"))


def _read_tool(attributes: Attributes, step: Step) -> None:
    step.tool_name = step.tool_name or text(attributes.get(_NAME))
    given = values.decoded(attributes.get(_INPUT)) if step.arguments is None else step.arguments
    returned = values.decoded(attributes.get(_OUTPUT)) if step.result is None else step.result
    if mapping(returned).keys() == {"output", "kwargs"}:
        returned = returned["output"]
    call_id, step.result = langchain.tool_output(returned)
    step.tool_call_id = step.tool_call_id or call_id or text(mapping(mapping(given).get("kwargs")).get("tool_call_id"))
    step.arguments = _arguments(given)


def _arguments(given: Any) -> Any:
    envelope = mapping(given)
    if "input_str" in envelope:
        return envelope["input_str"] if envelope.get("inputs") is None else envelope["inputs"]
    return exchange.arguments(given)


def _read_llm(attributes: Attributes, step: Step) -> None:
    step.provider = step.provider and step.provider.lower()
    step.is_streamed |= attributes.get("gen_ai.is_streaming") is True
    step.agent_name = text(attributes.get(f"{_PROPERTY}lc_agent_name")) or step.agent_name
    if step.inputs is None:
        step.inputs = _MESSAGES.value(_flat_messages(attributes, _PROMPT)) or None
    if not step.outputs:
        step.outputs = messages.one_reply(_MESSAGES.value(_flat_messages(attributes, _COMPLETION), ASSISTANT))
    if step.tool_definitions is None and (functions := flattened.items(attributes, _FUNCTIONS)):
        step.tool_definitions = messages.tool_definitions(
            [{**function, "parameters": jsontext.structured(function.get("parameters"))} for function in functions]
        )


def _flat_messages(attributes: Attributes, prefix: str) -> list[Attributes]:
    items = (mapping(item.get("message")) | item for item in map(mapping, flattened.nested(attributes, prefix)))
    return [
        {**item, "message": None, "content": messages.content_blocks(item.get("content", item.get("user")))}
        for item in items
    ]


DIALECT = Dialect(
    name="openllmetry",
    claims=_claims,
    read=_read,
    session_id=lambda attributes: values.session_id(attributes, _PROPERTY),
    advice=advice(
        "set TRACELOOP_TRACE_CONTENT=true",
        'call Traceloop.set_association_properties({"session_id": id}), or give LangGraph a configurable.thread_id',
    ),
    content_keys=(
        _INPUT,
        _OUTPUT,
        "gen_ai.task.input",
        "gen_ai.task.output",
        "llm.request.functions",
        "traceloop.prompt",
    ),
    advised_scopes=("opentelemetry.instrumentation.", "traceloop", "@traceloop"),
)
