"""Sets up OpenTelemetry to send to turnscope."""

import atexit
import logging
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, Literal
from urllib.parse import urlsplit

from opentelemetry import _logs, trace
from opentelemetry.context import Context
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, SpanProcessor, TracerProvider

from turnscope.exporter.channel import Batching, Channel
from turnscope.exporter.joining import label
from turnscope.exporter.recording import SCOPE_NAME
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError

Signal = Literal["traces", "logs"]

_DELAY_MS = 200
_BATCH_SIZE = 512
# Room for `log_conversation` to send a large backlog at once.
_QUEUE_SIZE = 65_536
# Some instrumentations use a few attributes, or an event, for each message of the history. The SDK stops at 128.
_COUNT_LIMIT = 100_000

_TRANSPORTS = {"http": "http", "http/protobuf": "http", "http/json": "http", "grpc": "grpc"}
_LOCAL_RECEIVER = {"http": "http://localhost:4318", "grpc": "http://localhost:4317"}
_EXPORTERS = {"traces": ("trace_exporter", "OTLPSpanExporter"), "logs": ("_log_exporter", "OTLPLogExporter")}

_log = logging.getLogger("turnscope")
_channels: list[Channel] = []


def configure(
    *,
    service_name: str | None = None,
    endpoint: str | None = None,
    protocol: Literal["http/protobuf", "grpc"] | None = None,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Send this process's spans and log records to turnscope, by default the one on this machine.

    Each argument overrides its standard `OTEL_*` variable. Providers that the application has set are added to.
    Calling this again replaces the earlier destination.
    """
    if _variable("OTEL_SDK_DISABLED").lower() == "true":
        return
    spans, logs = (_channel(signal, endpoint, protocol, headers) for signal in ("traces", "logs"))
    _close()
    resource = Resource.create({names.SERVICE_NAME: service_name} if service_name else {})
    if spans:
        _channels.append(spans)
        _send_spans(spans, resource)
    if logs:
        _channels.append(logs)
        _send_logs(logs, resource)
    # Exit handlers run last first, so this waits once for both signals before their providers would in turn.
    atexit.register(_close)


def flush() -> bool:
    """Wait until what has ended so far is stored. False if the receiver did not take it."""
    since = _hurry()
    return all([channel.flush(since) for channel in _channels])  # noqa: C419 (none may be skipped)


def _close() -> None:
    since = _hurry()
    while _channels:
        _channels.pop().close(since)


def _hurry() -> float:
    for channel in _channels:
        channel.hurry()
    return time.monotonic()


class _Outlet:
    """What the SDK expects of both a span processor and a log exporter."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._channel.flush()

    def shutdown(self) -> None:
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


def _send_spans(channel: Channel, resource: Resource) -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        limits = SpanLimits(
            max_attributes=None if _variable("OTEL_ATTRIBUTE_COUNT_LIMIT") else _COUNT_LIMIT,
            max_events=None if _variable("OTEL_SPAN_EVENT_COUNT_LIMIT") else _COUNT_LIMIT,
        )
        trace.set_tracer_provider(TracerProvider(resource=resource, span_limits=limits))
    provider = trace.get_tracer_provider()
    if hasattr(provider, "add_span_processor"):
        provider.add_span_processor(_SpanOutlet(channel))
    else:
        _log.warning(
            "No spans will reach turnscope: the application's %s takes no processors.", type(provider).__name__
        )


def _send_logs(channel: Channel, resource: Resource) -> None:
    """Several instrumentations put their messages in log records."""
    # The API does not export the class of its stand-in.
    if type(_logs.get_logger_provider()).__module__.startswith(_logs.__name__):
        _logs.set_logger_provider(LoggerProvider(resource=getattr(trace.get_tracer_provider(), "resource", resource)))
    if add := getattr(_logs.get_logger_provider(), "add_log_record_processor", None):
        outlet: Any = _LogOutlet(channel)
        add(SimpleLogRecordProcessor(outlet))


def _channel(
    signal: Signal, endpoint: str | None, protocol: str | None, headers: Mapping[str, str] | None
) -> Channel | None:
    if _variable(f"OTEL_{signal.upper()}_EXPORTER").lower() == "none":
        return None
    protocol = protocol or _otlp_variable(signal, "PROTOCOL") or "http/protobuf"
    if (transport := _TRANSPORTS.get(protocol.lower())) is None:
        raise InvalidInputError(f"the OTLP protocol must be http/protobuf or grpc, not {protocol}")
    address = endpoint or _otlp_variable(signal, "ENDPOINT") or _LOCAL_RECEIVER[transport]
    if endpoint and urlsplit(endpoint).scheme not in ("http", "https"):
        raise InvalidInputError(f"{endpoint} is not a receiver's address; one looks like {_LOCAL_RECEIVER[transport]}")
    if endpoint and transport == "http":
        endpoint = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/{signal}"
    module, name = _EXPORTERS[signal]
    exporter = getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)
    # gRPC refuses capitals in a header's name.
    lowered = {key.lower(): value for key, value in headers.items()} if headers else None
    prefix = "OTEL_BSP_" if signal == "traces" else "OTEL_BLRP_"
    batching = Batching(
        _number(prefix + "SCHEDULE_DELAY", _DELAY_MS) / 1000,
        _number(prefix + "MAX_EXPORT_BATCH_SIZE", _BATCH_SIZE) or _BATCH_SIZE,
        _number(prefix + "MAX_QUEUE_SIZE", _QUEUE_SIZE) or _QUEUE_SIZE,
    )
    return Channel(partial(exporter, endpoint=endpoint, headers=lowered), batching, address)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _otlp_variable(signal: Signal, setting: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}") or _variable(f"OTEL_EXPORTER_OTLP_{setting}")


def _number(name: str, default: int) -> int:
    """The specification has a value that is not valid ignored."""
    return int(text) if (text := _variable(name)).isdecimal() else default
