"""Listens to this process's spans and log records for a while, and then leaves OpenTelemetry as it was.

A global provider can be set only once, and a processor can never be removed. So the SDK's classes are patched instead,
which also reaches providers that are private or are made later.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Protocol
from unittest.mock import patch

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SynchronousMultiSpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from turnscope_exporter.destination import otel_module

_UNLIMITED = SpanLimits.UNSET


@dataclass
class Telemetry:
    spans: list[ReadableSpan] = field(default_factory=list)
    logs: list[Any] = field(default_factory=list)

    def take(self) -> list[bytes]:
        """Empties it into OTLP requests. Other threads may be adding to it."""
        requests, encode_logs = [], otel_module("exporter.otlp.proto.common.log_encoder").encode_logs
        for items, encode in ((self.spans, encode_spans), (self.logs, encode_logs)):
            if taken := items[:]:
                del items[: len(taken)]
                requests.append(encode(taken).SerializeToString())
        return requests


class Listener(Protocol):
    """Each method returns whether to keep the item from the application's own exporters."""

    def on_span(self, span: ReadableSpan) -> bool: ...

    def on_log(self, log: Any) -> bool: ...


class SharedPatches:
    """Patches that stay while any block needs them. Blocks may overlap in any order, as those of threads do."""

    def __init__(self, make: Callable[[], Iterator[AbstractContextManager[Any]]]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._users = 0
        self._applied = ExitStack()

    def __enter__(self) -> None:
        with self._lock, ExitStack() as stack:
            if not self._users:
                for each in self._make():
                    stack.enter_context(each)
                self._applied = stack.pop_all()
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._applied.close()


@cache
def own_provider() -> TracerProvider:
    """It has no processors: what it makes reaches only the listeners."""
    limits = SpanLimits(_UNLIMITED, _UNLIMITED, max_span_attributes=_UNLIMITED, max_span_attribute_length=_UNLIMITED)
    return TracerProvider(ALWAYS_ON, Resource.create(), shutdown_on_exit=False, span_limits=limits)


def own_tracer() -> trace.Tracer:
    return own_provider().get_tracer("turnscope.replay")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    with _PATCHES:
        _listeners.append(listener)
        try:
            yield
        finally:
            _listeners.remove(listener)


def _patches() -> Iterator[AbstractContextManager[Any]]:
    def tracer_for(proxy: Any) -> Any:
        return own_provider().get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)

    yield _tapped(SynchronousMultiSpanProcessor, "on_end", "on_span")
    yield _with_fallback(trace.ProxyTracer, "_tracer", trace.NoOpTracer, tracer_for)

    api, sdk = (import_module(f"{otel_module(name).__name__}._internal") for name in ("logs", "sdk.logs"))
    loggers, processor = sdk.LoggerProvider(shutdown_on_exit=False), sdk.SynchronousMultiLogRecordProcessor
    # The method was renamed in OpenTelemetry 1.35.
    yield _tapped(processor, "on_emit" if hasattr(processor, "on_emit") else "emit", "on_log")
    # A provider with no processors would not make the record at all.
    yield patch.object(processor, "enabled", lambda *_, **__: True, create=True)
    yield _with_fallback(api.ProxyLogger, "_logger", api.NoOpLogger, lambda proxy: loggers.get_logger(proxy._name))


def _tapped(processor_class: type, method: str, callback: str) -> AbstractContextManager[Any]:
    original = getattr(processor_class, method)

    def tap(processor: object, item: object) -> None:
        claims = [getattr(listener, callback)(item) for listener in _listeners[:]]
        if not any(claims):
            original(processor, item)

    return patch.object(processor_class, method, tap)


def _with_fallback(
    proxy_class: type, name: str, no_op: type, make: Callable[[Any], Any]
) -> AbstractContextManager[Any]:
    """Where the application has set no provider, its tracers and loggers would discard everything."""
    original = getattr(proxy_class, name).fget
    return patch.object(
        proxy_class, name, property(lambda proxy: make(proxy) if isinstance(own := original(proxy), no_op) else own)
    )


_listeners: list[Listener] = []
_PATCHES = SharedPatches(_patches)
