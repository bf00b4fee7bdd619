"""Where one signal is sent, and with which credentials."""

import logging
import re
import socket
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from turnscope_exporter.environment import otel_variables, using_only, variable
from turnscope_schemas.errors import InvalidInputError

Signal = Literal["traces", "logs"]

_TRANSPORTS = {"http": "http", "http/protobuf": "http", "http/json": "http", "grpc": "grpc"}
_LOCAL_RECEIVER = {"http": "http://localhost:4318", "grpc": "http://localhost:4317"}
_EXPORTERS = {"traces": ("trace_exporter", "OTLPSpanExporter"), "logs": ("log_exporter", "OTLPLogExporter")}
_CREDENTIALS = ("_HEADERS", "_CLIENT_KEY", "_CLIENT_CERTIFICATE", "_CREDENTIAL_PROVIDER")
_NEEDS_GRPC = "gRPC needs an extra: pip install 'turnscope-exporter[grpc]'"

_log = logging.getLogger("turnscope")


class Destination:
    """Settled at `configure()`, so that a forked child sends as its parent does, whatever its variables say."""

    def __init__(
        self, signal: Signal, endpoint: str | None, protocol: str | None, headers: Mapping[str, str] | None
    ) -> None:
        self._signal = signal
        self._transport = transport = _transport(signal, protocol)
        self.address = endpoint or _otlp_variable(signal, "ENDPOINT") or _LOCAL_RECEIVER[transport]
        if endpoint and not (re.match(r"(?i)https?://", endpoint.strip()) and _host_and_port(endpoint)):
            example = _LOCAL_RECEIVER[transport]
            raise InvalidInputError(f"{endpoint} is not a receiver's address; one looks like {example}")
        self._endpoint = endpoint
        if endpoint and transport == "http":
            self._endpoint = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/{signal}"
        # gRPC refuses capitals in a header's name.
        self._headers = {name.lower(): value for name, value in headers.items()} if headers else None
        self._variables = self._applicable_variables(has_headers=headers is not None)

    def make_exporter(self) -> Any:
        module, name = _EXPORTERS[self._signal]
        exporter_class = getattr(otel_module(f"exporter.otlp.proto.{self._transport}.{module}"), name)
        with using_only(self._variables):
            return exporter_class(endpoint=self._endpoint, headers=self._headers)

    def is_down(self, timeout: float) -> bool:
        """Whether it is certain that nothing listens there. A slow network, or a proxy, leaves that unknown."""
        target = _host_and_port(self.address)
        if target is None or (getproxies().keys() & {"http", "https", "all", "grpc"} and not proxy_bypass(target[0])):
            return False
        try:
            socket.create_connection(target, timeout).close()
        except TimeoutError:
            return False
        except (OSError, UnicodeError):
            return True
        return False

    def _applicable_variables(self, has_headers: bool) -> dict[str, str]:
        """The environment's credentials are for the backend that the environment names, and go to no other."""
        own = _otlp_variable(self._signal, "ENDPOINT")
        named = [own] if own else [_otlp_variable(other, "ENDPOINT") for other in ("traces", "logs", "metrics")]
        if backends := {_host_and_port(address) for address in named if address}:
            is_their_backend = _host_and_port(self.address) in backends
        else:
            # The variables name no backend. A caller that gives both an address and its credentials wants no others.
            is_their_backend = not (self._endpoint and has_headers)
        withheld: tuple[str, ...] = _CREDENTIALS if not is_their_backend else ("_HEADERS",) if has_headers else ()
        variables = {name: value for name, value in otel_variables().items() if not name.endswith(withheld)}
        if self._transport == "grpc" and _otlp_variable(self._signal, "COMPRESSION").lower() != "gzip":
            # The gRPC exporter raises at any other value, even `none`.
            return {name: value for name, value in variables.items() if not name.endswith("_COMPRESSION")}
        return variables


def otel_module(name: str) -> ModuleType:
    """Until OpenTelemetry 1.46, the names of the modules for logs began with an underscore."""
    package, _, last = f"opentelemetry.{name}".rpartition(".")
    return import_module(f"{package}.{last}" if find_spec(f"{package}.{last}") else f"{package}._{last}")


def _transport(signal: Signal, argument: str | None) -> str:
    protocol = argument or _otlp_variable(signal, "PROTOCOL") or "http/protobuf"
    if (transport := _TRANSPORTS.get(protocol.lower())) is None:
        raise InvalidInputError(f"the OTLP protocol must be http/protobuf or grpc, not {protocol}")
    if transport == "grpc" and not find_spec("opentelemetry.exporter.otlp.proto.grpc"):
        if argument:
            raise InvalidInputError(_NEEDS_GRPC)
        _log.warning("turnscope sends %s over HTTP, though the environment asks for gRPC. %s", signal, _NEEDS_GRPC)
        return "http"
    return transport


def _otlp_variable(signal: str, setting: str) -> str:
    return variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}") or variable(f"OTEL_EXPORTER_OTLP_{setting}")


def _host_and_port(address: str) -> tuple[str, int] | None:
    """None for a Unix socket, and for what is no address. gRPC's addresses may have no scheme."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port or (80 if url.scheme == "http" else 443)
    except ValueError:
        return None
    return (host, port) if host and url.scheme in ("", "http", "https") else None
