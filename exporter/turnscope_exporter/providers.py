"""Connects senders to OpenTelemetry's providers: the application's, or new ones if it has none."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, SpanProcessor, TracerProvider

from turnscope_exporter import open_spans
from turnscope_exporter.destination import otel_module
from turnscope_exporter.environment import otel_variables, using_only, variable
from turnscope_exporter.labelling import label
from turnscope_exporter.notices import start_announcing
from turnscope_exporter.sender import Sender
from turnscope_exporter.step import SCOPE_NAME
from turnscope_schemas import attributes as names

# Some instrumentations use a few attributes, or an event, for each message of the history. The SDK stops at 128.
_COUNT_LIMIT = 100_000

_log = logging.getLogger("turnscope")


class _SdkAdapter:
    """What the SDK expects of both a span processor and a log exporter."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    def force_flush(self, timeout_millis: int | None = 30_000) -> bool:
        return self._sender.flush(None if timeout_millis is None else timeout_millis / 1000)

    def shutdown(self, timeout_millis: float = 30_000) -> None:
        self._sender.close()


class _SpanProcessor(_SdkAdapter, SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if not (span.instrumentation_scope and span.instrumentation_scope.name == SCOPE_NAME):
            label(span)
        if open_spans.are_announced and span.context.trace_flags.sampled:
            open_spans.add(span)

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and span.context.trace_flags.sampled:
            open_spans.by_id.pop(span.context.span_id, None)
            self._sender.put(span)


class _LogExporter(_SdkAdapter):
    def export(self, batch: Sequence[Any]) -> None:
        for record in batch:
            self._sender.put(record)


def send_spans(sender: Sender, service_name: str | None) -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        _start_logfire_for_evals(service_name)
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        limits = SpanLimits(
            max_attributes=None if variable("OTEL_ATTRIBUTE_COUNT_LIMIT") else _COUNT_LIMIT,
            max_events=None if variable("OTEL_SPAN_EVENT_COUNT_LIMIT") else _COUNT_LIMIT,
        )
        trace.set_tracer_provider(TracerProvider(resource=_resource(service_name), span_limits=limits))
    provider = trace.get_tracer_provider()
    if hasattr(provider, "add_span_processor"):
        provider.add_span_processor(_SpanProcessor(sender))
    else:
        _log.warning(
            "No spans will reach turnscope: the application's %s takes no processors.", type(provider).__name__
        )


def send_logs(sender: Sender, service_name: str | None) -> None:
    """Several instrumentations put their messages in log records."""
    api, sdk = otel_module("logs"), otel_module("sdk.logs")
    # The API does not export the class of its default provider.
    if type(api.get_logger_provider()).__module__.startswith(api.__name__):
        resource = getattr(trace.get_tracer_provider(), "resource", None) or _resource(service_name)
        api.set_logger_provider(sdk.LoggerProvider(resource=resource))
    if add := getattr(api.get_logger_provider(), "add_log_record_processor", None):
        exporter = _LogExporter(sender)
        processor = import_module(f"{sdk.__name__}.export").SimpleLogRecordProcessor(exporter)
        # The processor's own `force_flush` does nothing, because it expects an exporter that sends at once.
        processor.force_flush = exporter.force_flush
        add(processor)
        start_announcing()


def _start_logfire_for_evals(service_name: str | None) -> None:
    """pydantic-evals reports its experiments only through Logfire, and only once that is configured."""
    if "pydantic_evals" not in sys.modules or "logfire" not in sys.modules:
        return
    # Logfire would add exporters of its own for these variables. It is to send nothing anywhere.
    with using_only({name: value for name, value in otel_variables().items() if not name.endswith("_ENDPOINT")}):
        try:
            sys.modules["logfire"].configure(
                send_to_logfire=False, console=False, scrubbing=False, metrics=False, service_name=service_name
            )
        except Exception as error:
            _log.warning("No experiments will reach turnscope, because Logfire could not be set up: %s", error)


def _resource(service_name: str | None) -> Resource:
    return Resource.create({names.SERVICE_NAME: service_name} if service_name else {})
