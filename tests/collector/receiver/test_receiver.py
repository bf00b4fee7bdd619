import gzip
import json
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import grpc
import pyarrow as pa
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.database import Reading
from tests.support.http import JSON, PROTOBUF, request
from tests.support.otlp import Trace, logs_request, spans_request, turn
from turnscope_collector.access.remote import RemoteReader

BODY = spans_request(turn("t", 0, [], "Hi", "Hello"))
JSON_BODY = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "A" * 32, "spanId": "B" * 16}]}]}]})
SERVICES = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService", "metrics": "metrics.v1.MetricsService"}


def post(receiver, path, body, headers):
    return request(receiver.endpoints.http_url + path, body, headers)


def call(receiver, signal, body):
    with grpc.insecure_channel(receiver.endpoints.grpc_url.removeprefix("http://")) as channel:
        return channel.unary_unary(f"/opentelemetry.proto.collector.{SERVICES[signal]}/Export")(body, timeout=60)


def count(receiver, view):
    return Reading(receiver.reader).value(f"SELECT count(*) FROM {view}")


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_sdks_exporters_are_understood(receiver, transport):
    http_url, grpc_url, _ = receiver.endpoints
    exporter = HttpExporter(f"{http_url}/v1/traces") if transport == "http" else GrpcExporter(grpc_url)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "c"}
    provider.get_tracer("tests").start_span("invoke_agent", attributes=attributes).end()
    provider.shutdown()
    assert Reading(receiver.reader).column("SELECT conversation_id FROM turns") == ["c"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY, {}),
        (gzip.compress(BODY), {"Content-Encoding": "gzip"}),
        (zlib.compress(BODY), {"Content-Encoding": "Deflate"}),
        (pa.compress(BODY, "zstd", asbytes=True), {"Content-Encoding": "zstd"}),
        ([BODY[:9], BODY[9:]], {}),
    ],
    ids=["plain", "gzip", "deflate", "zstd", "chunked"],
)
def test_a_protobuf_request_gets_an_empty_protobuf_reply(receiver, body, headers):
    reply = post(receiver, "/v1/traces", body, PROTOBUF | headers)
    assert (reply.status, reply.headers["Content-Type"], reply.body) == (200, "application/x-protobuf", b"")
    assert count(receiver, "turns") == 1


def test_a_json_request_gets_a_json_reply(receiver):
    reply = post(receiver, "/v1/traces", JSON_BODY, {"Content-Type": "application/json; charset=utf-8"})
    assert (reply.status, reply.headers["Content-Type"], reply.body) == (200, "application/json", b"{}")
    assert Reading(receiver.reader).column("SELECT span_id FROM spans") == ["b" * 16]


def test_logs_are_stored_and_metrics_discarded(receiver):
    assert post(receiver, "/v1/logs", logs_request([Trace().log("a")]), PROTOBUF).status == 200
    assert call(receiver, "logs", logs_request([Trace().log("b")])) == b""
    assert post(receiver, "/v1/metrics", b"\n\x00", PROTOBUF).status == 200
    assert call(receiver, "metrics", b"\n\x00") == b""
    assert (count(receiver, "logs"), count(receiver, "spans")) == (2, 0)


def test_an_undecodable_request_is_told_why(receiver):
    reply = post(receiver, "/v1/traces", b"\xff\xff", PROTOBUF)
    assert reply.status == 400
    assert "not an OTLP protobuf request" in Status.FromString(reply.body).message
    reply = post(receiver, "/v1/traces", BODY, JSON | {"Content-Encoding": "gzip"})
    assert reply.status == 400
    assert "not valid gzip" in json.loads(reply.body)["message"]
    with pytest.raises(grpc.RpcError, match="not an OTLP protobuf request") as failure:
        call(receiver, "traces", b"\xff\xff")
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "hint"),
    [
        ("/", "{}", JSON, 404, "/v1/traces"),
        ("/v1/traces", None, {}, 405, "Method"),
        ("/v1/traces", "{}", {"Content-Type": "text/plain"}, 415, "Content-Type"),
        ("/v1/traces", "{}", JSON | {"Content-Encoding": "br"}, 415, "gzip"),
    ],
)
def test_a_misdirected_request_is_told_what_to_change(receiver, path, body, headers, status, hint):
    reply = post(receiver, path, body, headers)
    assert reply.status == status
    assert hint in json.loads(reply.body)["message"]


def test_a_span_without_ids_is_rejected_alone(receiver):
    trace = Trace()
    trace.span("good")
    trace.span("bad").span_id = bytes(8)
    reply = post(receiver, "/v1/traces", spans_request(trace.spans), PROTOBUF)
    assert ExportTraceServiceResponse.FromString(reply.body).partial_success.rejected_spans == 1
    assert count(receiver, "spans") == 1


def test_a_grpc_batch_may_be_far_over_the_librarys_default_limit(receiver):
    trace = Trace()
    trace.span("large", attributes={"text": "x" * 20 * 2**20})
    call(receiver, "traces", spans_request(trace.spans))
    assert count(receiver, "spans") == 1


def test_each_of_many_senders_can_read_its_turn_as_soon_as_it_has_its_reply(receiver):
    def send_and_look(number):
        post(receiver, "/v1/traces", spans_request(turn(f"t{number}", number, [], "Hi", "Hello", "c")), PROTOBUF)
        return Reading(receiver.reader).column("SELECT status FROM turns WHERE turn_id = ?", f"t{number}")

    with ThreadPoolExecutor(6) as senders:
        assert list(senders.map(send_and_look, range(24))) == [["ok"]] * 24


def test_a_poll_that_names_the_known_revision_gets_the_next(receiver, monkeypatch):
    monkeypatch.setattr("turnscope_collector.receiver.api._REVISION_PAUSES", [0.05] * 1000)
    remote = RemoteReader(receiver.endpoints.http_url, receiver.token)
    known = remote.revision()
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(remote.revision, known)
        assert wait([poll], timeout=0.2).not_done
        post(receiver, "/v1/traces", BODY, PROTOBUF)
        assert poll.result() != known


def test_both_loopback_addresses_answer(receiver):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    for host in ("127.0.0.1", "[::1]"):
        assert request(receiver.endpoints.http_url.replace("localhost", host) + "/healthz").status == 200


def test_the_root_says_what_this_is_and_an_export_sent_there_is_told_the_right_path(receiver):
    reply = request(f"{receiver.endpoints.http_url}/")
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/plain")
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={receiver.endpoints.http_url}\n" in reply.body.decode()
    reply = post(receiver, "/", BODY, PROTOBUF)
    assert reply.status == 404
    assert b"/v1/traces" in reply.body


def test_frequent_keepalives_do_not_end_a_grpc_connection(receiver):
    def frame(kind, payload=b""):
        return len(payload).to_bytes(3) + bytes([kind, 0]) + bytes(4) + payload

    settings, ping, go_away = 4, 6, 7
    port = int(receiver.endpoints.grpc_url.rpartition(":")[2])
    with socket.create_connection(("localhost", port), 60) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings))
        for number in range(8):
            connection.sendall(frame(ping, sent := (number + 100).to_bytes(8)))
            while (header := replies.read(9)) and replies.read(int.from_bytes(header[:3])) != sent:
                assert header[3] != go_away
            assert header[3:5] == bytes([ping, 1])
