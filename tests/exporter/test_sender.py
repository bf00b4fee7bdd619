import socket
import threading
from types import SimpleNamespace

import pytest
from opentelemetry import logs, trace
from opentelemetry.sdk.trace.export import SpanExportResult

import turnscope
from turnscope_exporter import configuration
from turnscope_exporter.sender import Batching, Sender


@pytest.fixture(autouse=True)
def _checks_early_that_something_listens(monkeypatch):
    monkeypatch.setattr("turnscope_exporter.sender._CHECK_SECONDS", 0.02)


class Receiver:
    """Both a destination and its exporter."""

    address = "here"

    def __init__(self):
        self.requests, self.has_request, self.may_answer = [], threading.Event(), threading.Event()

    def export(self, records):
        self.has_request.set()
        self.may_answer.wait()
        self.requests.append([len(record.attributes["text"]) for record in records])
        return SpanExportResult.SUCCESS

    def make_exporter(self):
        return self

    def is_down(self, timeout):
        return False

    def shutdown(self):
        pass


def record(size):
    return SimpleNamespace(attributes={"text": "x" * size})


def test_long_conversations_are_sent_in_requests_that_a_receiver_takes():
    receiver = Receiver()
    receiver.may_answer.set()
    sender = Sender(receiver, Batching(3600, 512, 512))
    for size in (5_000_000, 2_000_000, 2_000_000, 2_000_000):
        sender.put(record(size))
    sender.close()
    assert receiver.requests == [[5_000_000], [2_000_000, 2_000_000], [2_000_000]]


def test_a_flush_ends_while_others_keep_sending():
    receiver = Receiver()
    sender = Sender(receiver, Batching(0, 512, 512))
    receiver.export = lambda records: sender.put(record(1)) or SpanExportResult.SUCCESS
    sender.put(record(1))
    assert sender.flush()
    sender.close()


def test_a_full_queue_drops_its_oldest_and_never_blocks(caplog):
    receiver = Receiver()
    sender = Sender(receiver, Batching(0, 512, 3))
    sender.put(record(0))
    receiver.has_request.wait()
    for size in range(1, 10):
        sender.put(record(size))
    receiver.may_answer.set()
    sender.close()
    assert receiver.requests == [[0], [7, 8, 9]]
    assert len(caplog.records) == 1


WAITS = {
    "flush": turnscope.flush,
    "force_flush": lambda: all(
        provider.force_flush(30_000) for provider in (trace.get_tracer_provider(), logs.get_logger_provider())
    ),
    "exit": lambda: configuration._close() is None,
}


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_a_slow_receiver_is_waited_for(backend, monkeypatch, caplog, wait, signal):
    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
    monkeypatch.setenv("OTEL_BLRP_MAX_EXPORT_BATCH_SIZE", "1")
    backend.delay = 0.1
    turnscope.configure(endpoint=backend.url)
    for _ in range(3):
        trace.get_tracer("app").start_span("s").end() if signal == "traces" else logs.get_logger("app").emit(body="l")
    assert WAITS[wait]()
    assert (len(backend.requests), caplog.text) == (3, "")


def test_a_flush_that_runs_out_of_its_own_time_loses_nothing(caplog):
    receiver = Receiver()
    sender = Sender(receiver, Batching(0, 512, 512))
    sender.put(record(1))
    assert not sender.flush(0.05)
    threading.Timer(0.05, receiver.may_answer.set).start()
    assert sender.flush()
    assert (receiver.requests, caplog.text) == ([[1]], "")
    sender.close()


def test_a_flush_waits_again_once_the_receiver_is_back():
    receiver = Receiver()
    receiver.is_down = lambda timeout: True
    sender = Sender(receiver, Batching(0, 512, 512))
    sender.put(record(1))
    assert not sender.flush()
    del receiver.is_down
    threading.Timer(0.05, receiver.may_answer.set).start()
    assert sender.flush()
    sender.close()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("is_listening", [True, False])
def test_only_a_closed_port_counts_as_down(protocol, is_listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        destination = configuration.Destination("traces", f"http://127.0.0.1:{port.getsockname()[1]}", protocol, None)
        assert destination.is_down(10) is not is_listening


def test_a_receiver_behind_a_proxy_is_never_taken_to_be_down(backend, monkeypatch):
    monkeypatch.setenv("http_proxy", backend.url)
    monkeypatch.setenv("no_proxy", "")
    backend.delay = 0.1
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        turnscope.configure(endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}")
        trace.get_tracer("app").start_span("s").end()
        assert turnscope.flush()
