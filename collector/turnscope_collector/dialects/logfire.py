"""Logfire's log lines and notices, which it sends as spans, and its instrumentations of model clients and agents."""

from msgspec.structs import replace

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.step import Kind, Step

_TYPE, _REQUEST, _RESPONSE = "logfire.span_type", "request_data", "response_data"
_NO_STEPS = ("log", "pending_span")
_CLIENT_SCOPES = ("logfire.openai", "logfire.anthropic")
_AGENTS_SCOPE = "logfire.openai_agents"
# The OpenAI Agents SDK's spans, by how their names begin.
_KINDS = {"OpenAI Agents trace": Kind.WRAPPER, "Agent run": Kind.AGENT, "Function": Kind.TOOL}


def _read(span: Span) -> Step:
    get, scope = span.attributes.get, span.origin.scope_name
    # A stream's reply is in a line that is logged when it ends.
    if get(_TYPE) == "log" and scope in _CLIENT_SCOPES and get(_REQUEST):
        return general.read_as(span, Kind.LLM)
    if get(_TYPE) in _NO_STEPS:
        return standard.bare_step(span, Kind.OTHER)
    if not (kind := _KINDS.get(span.name.partition(":")[0])):
        return general.read(span)
    step = general.read_function(replace(span, name=text(get("name")) or span.name), kind)
    if kind is Kind.WRAPPER:
        step.agent_name, step.session_id = None, None if get("group_id") == "null" else text(get("group_id"))
    return step


DIALECT = Dialect(
    name="logfire",
    claims=lambda span: span.attributes.get(_TYPE) in _NO_STEPS or span.origin.scope_name == _AGENTS_SCOPE,
    read=_read,
    advice=advice("leave trace_include_sensitive_data on in the RunConfig", "give the RunConfig a group_id"),
    content_keys=("logfire.json_schema", "logfire.scrubbed", _REQUEST, _RESPONSE),
    advised_scopes=(_AGENTS_SCOPE,),
)
