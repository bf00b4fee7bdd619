import os
import socket

import pytest
from opentelemetry import logs, trace

import turnscope

OTLP = "OTEL_EXPORTER_OTLP_"


@pytest.fixture
def elsewhere():
    """Another backend's address."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


def send_both(**arguments):
    before = dict(os.environ)
    turnscope.configure(**arguments)
    assert os.environ == before
    trace.get_tracer("app").start_span("s").end()
    logs.get_logger("app").emit(body="said")
    return turnscope.flush()


@pytest.mark.parametrize("signals", [[""], ["TRACES_", "LOGS_"]])
@pytest.mark.parametrize(
    ("named", "headers", "expected"),
    [
        ("other", {"X-Own": "a"}, ["x-own"]),
        ("other", None, []),
        ("same", {"X-Own": "a"}, ["x-own"]),
        ("same", None, ["x-variable"]),
        (None, {"X-Own": "a"}, ["x-own"]),
        (None, {}, []),
        (None, None, ["x-variable"]),
    ],
)
def test_the_variables_headers_go_only_to_their_backend(
    backend, elsewhere, monkeypatch, signals, named, headers, expected
):
    for signal in signals:
        monkeypatch.setenv(f"{OTLP}{signal}HEADERS", "x-variable=secret")
        if named:
            monkeypatch.setenv(f"{OTLP}{signal}ENDPOINT", backend.url if named == "same" else elsewhere)
    assert send_both(endpoint=backend.url, headers=headers)
    assert [[name for name in request if name.startswith("x-")] for request in backend.requests] == [expected] * 2


def test_a_key_for_where_the_spans_go_is_not_sent_with_the_logs(backend, elsewhere, monkeypatch):
    monkeypatch.setattr("turnscope_exporter.destination._LOCAL_RECEIVER", {"http": backend.url})
    monkeypatch.setattr("opentelemetry.exporter.otlp.proto.http._common._DEFAULT_ENDPOINT", backend.url)
    monkeypatch.setenv(f"{OTLP}TRACES_ENDPOINT", elsewhere)
    monkeypatch.setenv(f"{OTLP}HEADERS", "x-variable=secret")
    turnscope.configure()
    logs.get_logger("app").emit(body="said")
    assert turnscope.flush()
    assert ["x-variable" in request for request in backend.requests] == [False]


def test_another_backends_key_is_not_sent_over_grpc(elsewhere, receiver, monkeypatch):
    """gRPC refuses to send a header with this value, so the flush would fail."""
    monkeypatch.setenv(f"{OTLP}ENDPOINT", elsewhere)
    monkeypatch.setenv(f"{OTLP}HEADERS", "x-variable=%01")
    assert send_both(endpoint=receiver.endpoints.grpc_url, protocol="grpc")


@pytest.mark.parametrize(
    "name",
    [
        f"{OTLP}CLIENT_CERTIFICATE",
        f"{OTLP}LOGS_CLIENT_CERTIFICATE",
        "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER",
    ],
)
@pytest.mark.parametrize("is_theirs", [True, False])
def test_other_credentials_are_loaded_only_for_their_backend(backend, elsewhere, monkeypatch, caplog, name, is_theirs):
    monkeypatch.setenv(f"{OTLP}ENDPOINT", backend.url if is_theirs else elsewhere)
    monkeypatch.setenv(name, "missing-credential")
    send_both(endpoint=backend.url, headers={"x-own": "a"})
    assert ("missing-credential" in caplog.text) is is_theirs
    assert (len(backend.requests) == 2) is not is_theirs


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (f"{OTLP}PROTOCOL", "udp"),
        (f"{OTLP}LOGS_PROTOCOL", "thrift"),
        (f"{OTLP}COMPRESSION", "zip"),
        (f"{OTLP}TIMEOUT", "10s"),
        (f"{OTLP}TRACES_TIMEOUT", "0"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1"),
        ("OTEL_ATTRIBUTE_COUNT_LIMIT", "many"),
    ],
)
def test_a_bad_variable_costs_one_warning(backend, monkeypatch, caplog, name, value):
    monkeypatch.setenv(name, value)
    assert send_both(endpoint=backend.url)
    [warning] = caplog.messages
    assert f"{name}={value!r}" in warning
    assert len(backend.requests) == 2


def test_grpc_takes_the_compression_none(receiver, monkeypatch, caplog):
    monkeypatch.setenv(f"{OTLP}COMPRESSION", "none")
    assert send_both(endpoint=receiver.endpoints.grpc_url, protocol="grpc")
    assert not caplog.messages
