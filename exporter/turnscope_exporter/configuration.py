"""Sets up OpenTelemetry to send to turnscope."""

import atexit
import time
from collections.abc import Mapping
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import Resource

from turnscope_exporter.providers import otel_module, send_logs, send_spans, variable
from turnscope_exporter.sender import Batching, Channel
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError

Signal = Literal["traces", "logs"]

_DELAY_MS = 200
_BATCH_SIZE = 512
# Room for `log_conversation` to send a large backlog at once.
_QUEUE_SIZE = 65_536

_TRANSPORTS = {"http": "http", "http/protobuf": "http", "http/json": "http", "grpc": "grpc"}
_LOCAL_RECEIVER = {"http": "http://localhost:4318", "grpc": "http://localhost:4317"}
_EXPORTERS = {"traces": ("trace_exporter", "OTLPSpanExporter"), "logs": ("log_exporter", "OTLPLogExporter")}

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
    if variable("OTEL_SDK_DISABLED").lower() == "true":
        return
    spans, logs = (_channel(signal, endpoint, protocol, headers) for signal in ("traces", "logs"))
    _close()
    resource = Resource.create({names.SERVICE_NAME: service_name} if service_name else {})
    if spans:
        _channels.append(spans)
        send_spans(spans, resource)
    if logs:
        _channels.append(logs)
        send_logs(logs, resource)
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


def _channel(
    signal: Signal, endpoint: str | None, protocol: str | None, headers: Mapping[str, str] | None
) -> Channel | None:
    if variable(f"OTEL_{signal.upper()}_EXPORTER").lower() == "none":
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
    exporter = getattr(otel_module(f"exporter.otlp.proto.{transport}.{module}"), name)
    # gRPC refuses capitals in a header's name.
    lowered = {key.lower(): value for key, value in headers.items()} if headers else None
    prefix = "OTEL_BSP_" if signal == "traces" else "OTEL_BLRP_"
    batching = Batching(
        _number(prefix + "SCHEDULE_DELAY", _DELAY_MS) / 1000,
        _number(prefix + "MAX_EXPORT_BATCH_SIZE", _BATCH_SIZE) or _BATCH_SIZE,
        _number(prefix + "MAX_QUEUE_SIZE", _QUEUE_SIZE) or _QUEUE_SIZE,
    )
    return Channel(partial(exporter, endpoint=endpoint, headers=lowered), batching, address)


def _otlp_variable(signal: Signal, setting: str) -> str:
    return variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}") or variable(f"OTEL_EXPORTER_OTLP_{setting}")


def _number(name: str, default: int) -> int:
    """The specification has a value that is not valid ignored."""
    return int(text) if (text := variable(name)).isdecimal() else default
