import contextvars
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.logs import _internal as logs
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util._once import Once

from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_exporter import configuration, step


@pytest.fixture(autouse=True)
def _own_providers(monkeypatch):
    """OpenTelemetry lets a process set each provider only once."""
    for module, name in ((trace, "_TRACER_PROVIDER"), (logs, "_LOGGER_PROVIDER")):
        monkeypatch.setattr(module, name, None)
        monkeypatch.setattr(module, f"{name}_SET_ONCE", Once())
    yield
    step.outermost_steps.clear()
    configuration._close()


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test that leaves a step open does not leave it current for the next."""
    test = pyfuncitem.obj
    pyfuncitem.obj = lambda **fixtures: contextvars.Context().run(test, **fixtures)
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test


@pytest.fixture
def backend():
    """An OTLP receiver that keeps each request's headers, and answers after `delay` seconds."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            time.sleep(server.delay)
            server.requests.append({name.lower(): value for name, value in self.headers.items()})
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.delay, server.requests, server.url = 0, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        configuration._close()
        server.shutdown()


class Sent(InMemorySpanExporter):
    def __getitem__(self, name):
        [span] = [span for span in self.get_finished_spans() if span.name == name]
        return span

    def parents(self):
        names = {span.context.span_id: span.name for span in self.get_finished_spans()}
        return {span.name: span.parent and names[span.parent.span_id] for span in self.get_finished_spans()}

    def store_in(self, db):
        db.store.add(decode_protobuf(encode_spans(self.get_finished_spans()).SerializeToString(), "traces"))
        return db


@pytest.fixture
def sent():
    """The spans of an application that has a provider of its own."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), Sent()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return exporter
