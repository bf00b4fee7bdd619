"""OpenLIT, which follows the conventions in its model spans."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common import exchange, langchain
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_ARGS, _KWARGS = "function.args", "function.kwargs"
_WORKFLOW_INPUT, _WORKFLOW_OUTPUT = "gen_ai.workflow.input", "gen_ai.workflow.output"


def _read(span: Span) -> Step:
    get = span.attributes.get
    if span.origin.scope_name == "openlit":
        # The application's own function. The log record of a streamed call within it is attached to it by mistake.
        step = standard.bare_step(span, Kind.WRAPPER)
        step.is_generic, step.agent_name = True, span.name
        exchange.fill(step, {"args": get(_ARGS), "kwargs": get(_KWARGS)}, get(names.OUTPUT_MESSAGES))
    elif span.origin.scope_name.endswith(".langgraph"):
        # Each node is said to be an agent, and a graph's output joins all that it streamed, tools' results too.
        step = standard.bare_step(span, Kind.WRAPPER if standard.kind_of(span) is Kind.WRAPPER else Kind.OTHER)
        step.is_generic, step.agent_name = True, values.text(get(names.WORKFLOW_NAME))
    elif span.origin.scope_name.endswith(".langchain") and _WORKFLOW_INPUT in span.attributes:
        step = standard.read(span)
        step.inputs = step.inputs or langchain.asked(values.structure(get(_WORKFLOW_INPUT)))
    else:
        step = general.read(span)
    if step.kind is Kind.TOOL:
        step.arguments, step.result = values.structure(step.arguments), None
        exchange.fill(step, None, get(names.TOOL_RESULT))
    if step.usage.cost_usd == 0:
        # This is what it sends for a model that its price list lacks.
        step.usage = step.usage._replace(cost_usd=None)
    if (seconds := values.amount(get("gen_ai.server.time_to_first_token"))) and step.kind is Kind.LLM:
        step.time_to_first_chunk_ms = step.time_to_first_chunk_ms or seconds * 1000
    return step


DIALECT = Dialect(
    name="openlit",
    claims=lambda span: span.origin.scope_name.startswith("openlit"),
    read=_read,
    advice=advice("leave capture_message_content on in openlit.init"),
    content_keys=(_ARGS, _KWARGS, _WORKFLOW_INPUT, _WORKFLOW_OUTPUT, "gen_ai.tool.args"),
    session_id=general.session_id,
)
