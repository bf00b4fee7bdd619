"""Sends events, which are log records with a name, through the application's logger provider."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span, set_span_in_context

from turnscope_exporter.destination import otel_module
from turnscope_exporter.step import SCOPE_NAME

# Finding a module takes longer than sending a record.
_module = lru_cache(otel_module)


def emit_event(name: str, attributes: Mapping[str, Any], span: Span = INVALID_SPAN) -> None:
    """The record belongs to `span`, or to no trace, whatever span is current."""
    logger = _logger(_module("logs").get_logger_provider())
    fields = {"timestamp": time.time_ns(), "attributes": attributes}
    if not (record_class := getattr(_module("sdk.logs"), "LogRecord", None)):
        logger.emit(event_name=name, context=set_span_in_context(span, Context()), **fields)
    elif resource := getattr(logger, "resource", None):
        # Until OpenTelemetry 1.39 the caller made the SDK's record, which at first had no field for a name.
        place = span.get_span_context()
        fields["attributes"] = {"event.name": name, **attributes}
        record = record_class(resource=resource, severity_number=_module("logs").SeverityNumber.INFO, **fields)
        record.trace_id, record.span_id, record.trace_flags = place.trace_id, place.span_id, place.trace_flags
        logger.emit(record)


@lru_cache(1)
def _logger(provider: Any) -> Any:
    return provider.get_logger(SCOPE_NAME)
