"""Connects channels to OpenTelemetry's providers: the application's, or new ones if it has none."""

import logging
import os
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, SpanProcessor, TracerProvider

from turnscope_exporter.labelling import label
from turnscope_exporter.sender import Channel
from turnscope_exporter.span_state import SCOPE_NAME

# Some instrumentations use a few attributes, or an event, for each message of the history. The SDK stops at 128.
_COUNT_LIMIT = 100_000

_log = logging.getLogger("turnscope")


class _Outlet:
    """What the SDK expects of both a span processor and a log exporter."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._channel.flush()

    def shutdown(self, timeout_millis: float = 30_000) -> None:
        self._channel.close()


class _SpanOutlet(_Outlet, SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if not (span.instrumentation_scope and span.instrumentation_scope.name == SCOPE_NAME):
            label(span)

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and span.context.trace_flags.sampled:
            self._channel.put(span)


class _LogOutlet(_Outlet):
    def export(self, batch: Sequence[Any]) -> None:
        for record in batch:
            self._channel.put(record)


def send_spans(channel: Channel, resource: Resource) -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        limits = SpanLimits(
            max_attributes=None if variable("OTEL_ATTRIBUTE_COUNT_LIMIT") else _COUNT_LIMIT,
            max_events=None if variable("OTEL_SPAN_EVENT_COUNT_LIMIT") else _COUNT_LIMIT,
        )
        trace.set_tracer_provider(TracerProvider(resource=resource, span_limits=limits))
    provider = trace.get_tracer_provider()
    if hasattr(provider, "add_span_processor"):
        provider.add_span_processor(_SpanOutlet(channel))
    else:
        _log.warning(
            "No spans will reach turnscope: the application's %s takes no processors.", type(provider).__name__
        )


def send_logs(channel: Channel, resource: Resource) -> None:
    """Several instrumentations put their messages in log records."""
    api, sdk = otel_module("logs"), otel_module("sdk.logs")
    # The API does not export the class of its stand-in.
    if type(api.get_logger_provider()).__module__.startswith(api.__name__):
        api.set_logger_provider(sdk.LoggerProvider(resource=getattr(trace.get_tracer_provider(), "resource", resource)))
    if add := getattr(api.get_logger_provider(), "add_log_record_processor", None):
        add(import_module(f"{sdk.__name__}.export").SimpleLogRecordProcessor(_LogOutlet(channel)))


def otel_module(name: str) -> ModuleType:
    """Until OpenTelemetry 1.46, the names of the modules for logs began with an underscore."""
    package, _, last = f"opentelemetry.{name}".rpartition(".")
    return import_module(f"{package}.{last}" if find_spec(f"{package}.{last}") else f"{package}._{last}")


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()
