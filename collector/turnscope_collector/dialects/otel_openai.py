"""OpenTelemetry's own instrumentations of model clients. They follow the conventions, and make only model spans."""

from turnscope_collector.dialects import general
from turnscope_collector.dialects.dialect import Dialect, advice

_SCOPES = (
    "opentelemetry.instrumentation.openai_v2",
    "opentelemetry.instrumentation.genai.",
    "opentelemetry.util.genai",
)

DIALECT = Dialect(
    name="opentelemetry-genai",
    claims=lambda span: span.origin.scope_name.startswith(_SCOPES),
    read=general.read,
    advice=advice(
        "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only "
        "and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or export the log records that hold it",
        "make the calls inside a span of your own that has the attribute gen_ai.conversation.id",
    ),
)
