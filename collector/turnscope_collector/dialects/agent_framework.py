"""Microsoft Agent Framework, which follows the conventions but for what it calls a conversation."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import standard
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.normalised.step import Kind, Step


def _read(span: Span) -> Step:
    is_workflow = span.name == "workflow.run"
    step = standard.read_as(span, Kind.WRAPPER if is_workflow else standard.kind_of(span))
    if step.conversation_id and step.conversation_id.startswith("resp_"):
        # With the Responses API, the "conversation" is the response that this run or call follows.
        step.previous_response_id, step.conversation_id = step.conversation_id, None
    return step


DIALECT = Dialect(
    name="agent-framework",
    claims=lambda span: span.origin.scope_name == "agent_framework",
    read=_read,
    advice=advice(
        "call configure_otel_providers(enable_sensitive_data=True), or set ENABLE_SENSITIVE_DATA=true",
        "call agent.run inside a span of your own that has the attribute gen_ai.conversation.id",
    ),
)
