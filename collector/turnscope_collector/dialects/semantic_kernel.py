"""Semantic Kernel, which follows the conventions, sends messages as log records, and calls every function a tool."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_SCOPES = ("semantic_kernel.", "Microsoft.SemanticKernel")
_TOOL_LOOP = "AutoFunctionInvocationLoop"


def _read(span: Span) -> Step:
    get = span.attributes.get
    kind = standard.kind_of(span)
    if span.name == _TOOL_LOOP:
        return general.read_as(span, Kind.WRAPPER)
    if kind is Kind.TOOL and not get(names.TOOL_CALL_ID) and span.origin.scope_name.startswith(_SCOPES[0]):
        # No model asked for it: the application invoked a function, which may be a prompt.
        step = general.read_function(span, Kind.WRAPPER, get(names.TOOL_ARGUMENTS), get(names.TOOL_RESULT))
        step.agent_name = span.name.removeprefix("execute_tool ")
        return step
    # Older versions name the operation after the method, and a stream may have no usage to show for itself.
    is_call = span.name.startswith(("chat.", "text.")) and names.REQUEST_MODEL in span.attributes
    step = general.read_as(span, Kind.LLM if is_call else kind)
    if step.finish_reason:
        step.finish_reason = step.finish_reason.removeprefix("FinishReason.").lower()
    return step


DIALECT = Dialect(
    name="semantic-kernel",
    claims=lambda span: span.origin.scope_name.startswith(_SCOPES),
    read=_read,
    advice=advice(
        "set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, "
        "and export Semantic Kernel's INFO logs through OpenTelemetry"
    ),
)
