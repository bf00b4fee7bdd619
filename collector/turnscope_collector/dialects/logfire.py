"""Logfire sends log lines, and notices of spans that have only begun, as spans. Neither is a step itself."""

from turnscope_collector.dialects import standard
from turnscope_collector.dialects.dialect import Dialect
from turnscope_collector.normalised.step import Kind

DIALECT = Dialect(
    name="logfire",
    claims=lambda span: span.attributes.get("logfire.span_type") in ("log", "pending_span"),
    read=lambda span: standard.bare_step(span, Kind.OTHER),
    advice=standard.ADVICE,
    content_keys=("logfire.json_schema", "logfire.scrubbed", "request_data", "response_data"),
)
