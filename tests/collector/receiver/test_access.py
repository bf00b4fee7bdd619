import base64
import json
import os
import shutil
import stat
import subprocess

import pytest
from grpc import StatusCode
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.database import Reading
from tests.support.http import JSON, PROTOBUF, request
from tests.support.sending import call, one_turn, post
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.access.ownership import Ownership
from turnscope_collector.access.remote import RemoteReader, UnreachableError
from turnscope_collector.receiver.auth import Auth
from turnscope_collector.receiver.settings import Settings
from turnscope_schemas.errors import InvalidInputError, QueryError, StartupError

PAGE = "http://localhost:3000"


def export_with_the_sdk(endpoints):
    for exporter in (HttpExporter(f"{endpoints.http_url}/v1/traces"), GrpcExporter(endpoints.grpc_url)):
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        provider.get_tracer("tests").start_span("span").end()
        provider.shutdown()


def ask(receiver, token, headers=None):
    headers = JSON | {"Authorization": f"Bearer {token}"} | (headers or {})
    return request(f"{receiver.endpoints.http_url}/api/sql", '{"sql": "SELECT 1"}', headers)


def span_count(reader):
    return Reading(reader).value("SELECT count(*) FROM spans")


def test_the_ingest_token_sends_over_both_transports_and_cannot_read(start, monkeypatch, caplog):
    receiver = start(ingest_token="send-only")
    for headers in ({}, {"authorization": "Bearer a-guess"}):
        assert post(receiver.endpoints, headers=headers).status == 401
        assert call(receiver.endpoints, metadata=list(headers.items())) == StatusCode.UNAUTHENTICATED
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20send-only")
    export_with_the_sdk(receiver.endpoints)
    assert span_count(receiver.reader) == 2
    assert ask(receiver, "send-only").status == 401
    assert (
        request(f"{receiver.endpoints.http_url}/api/import", b"", {"Authorization": "Bearer send-only"}).status == 401
    )
    assert "needs its ingest token" in caplog.text
    said = caplog.text + repr(Ownership(receiver.store.path).owner())
    assert not any(token in said for token in ("send-only", "a-guess", receiver.token))


def test_langfuse_sends_to_its_own_path_with_the_token_as_its_secret_key(start):
    receiver = start(ingest_token="send:only")

    def status(credentials, path="/api/public/otel/v1/traces"):
        headers = PROTOBUF | {"Authorization": f"Basic {credentials}"}
        return request(receiver.endpoints.http_url + path, one_turn(), headers).status

    wrong, right, full = (base64.b64encode(f"pk:{key}".encode()).decode() for key in ("x", "send:only", receiver.token))
    assert [status(each) for each in (wrong, "not base64 é", "", right)] == [401, 401, 401, 200]
    assert Reading(receiver.reader).value("SELECT count(*) FROM turns") == 1
    assert status(full, "/api/sql") == 401
    assert status(right, "/api/public/otel/v1/../../../sql") == 404


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_that_others_can_reach_needs_a_token_or_an_opt_out(tmp_path, address):
    with pytest.raises(StartupError, match=r"--ingest-token.*--allow-anonymous-ingest"):
        Auth(Settings(tmp_path, address), [address])
    Auth(Settings(tmp_path, address, ingest_token="t"), [address]).check_host("traces.example")
    Auth(Settings(tmp_path, address, allow_anonymous_ingest=True), [address]).check_sender("")


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"token": "same", "ingest_token": "same"}, "must differ"),
        ({"ingest_token": " "}, "not blank"),
        ({"allowed_origins": ["localhost:3000"]}, "such as http://localhost:3000"),
        ({"allowed_origins": ["null"]}, "such as http://localhost:3000"),
        ({"tls_key": __file__}, "go together"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_is_created(start, tmp_path, settings, hint):
    with pytest.raises(StartupError, match=hint):
        start(**settings)
    assert not (tmp_path / "data").exists()


def test_a_web_page_can_neither_write_nor_read(receiver):
    for headers in ({"Origin": "https://site.example"}, {"Origin": "null"}, {"Host": "localhost.site.example:4318"}):
        for reply in (post(receiver.endpoints, headers=headers), ask(receiver, receiver.token, headers)):
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert call(receiver.endpoints, metadata=[("origin", "https://site.example")]) == StatusCode.PERMISSION_DENIED
    assert span_count(receiver.reader) == 0
    for host in ("LOCALHOST:4318", "127.0.0.1", "[::1]:4318", "host.docker.internal:4318"):
        assert post(receiver.endpoints, headers={"Host": host}).status == 200


def test_an_admitted_page_can_send_and_see_the_reply_but_never_read(start):
    receiver = start(allowed_origins=["HTTP://Localhost:3000/"], ingest_token="t")
    asking = {
        "Origin": PAGE,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    replies = [
        request(f"{receiver.endpoints.http_url}/v1/traces", None, asking, "OPTIONS"),
        post(receiver.endpoints, headers={"Origin": PAGE, "Authorization": "Bearer t"}),
        post(receiver.endpoints, headers={"Origin": PAGE}),
        post(receiver.endpoints, headers={"Origin": PAGE + "1", "Authorization": "Bearer t"}),
        ask(receiver, receiver.token, {"Origin": PAGE}),
    ]
    seen = [(reply.status, reply.headers["Access-Control-Allow-Origin"]) for reply in replies]
    assert seen == [(200, PAGE), (200, PAGE), (401, PAGE), (403, None), (403, None)]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_covers_both_ports_and_local_commands_still_get_through(start, tmp_path, monkeypatch):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext"
    arguments = ["subjectAltName=DNS:localhost", "-out", certificate, "-keyout", key]
    subprocess.run([*make.split(), *arguments], check=True, capture_output=True)
    with pytest.raises(StartupError, match="its own key"):
        start(tls_cert=key, tls_key=certificate)
    from_windows = tmp_path / "windows.pem"
    from_windows.write_text(certificate.read_text() + key.read_text(), "utf-8-sig", newline="\r\n")
    receiver = start(tls_cert=from_windows, tls_key=from_windows)
    for name in ("OTEL_EXPORTER_OTLP_CERTIFICATE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(certificate))
    export_with_the_sdk(receiver.endpoints)
    assert span_count(PathReader(receiver.store.path)) == 2
    assert call(receiver.endpoints) == StatusCode.UNAVAILABLE
    with pytest.raises(OSError):
        post(receiver.endpoints)
    with pytest.raises(InvalidInputError, match="not trusted"):
        span_count(RemoteReader(receiver.endpoints.http_url, receiver.token))
    with pytest.raises(UnreachableError, match="another certificate"):
        span_count(RemoteReader(receiver.endpoints.http_url, receiver.token, "0" * 64))


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_every_file_is_its_users_alone_even_a_log_made_after_a_checkpoint(start, tmp_path):
    receiver = start()
    receiver.store.run(lambda tables: tables.execute("CHECKPOINT"))
    post(receiver.endpoints)
    folder = tmp_path / "data"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (folder, *folder.iterdir())}
    assert modes == {"data": 0o700} | {f"a.duckdb{suffix}": 0o600 for suffix in ("", ".wal", ".owner", ".lock")}


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_a_database_that_was_copied_in_becomes_private_and_the_umask_is_given_back(db):
    db.close()
    db.path.chmod(0o644)
    before = os.umask(0o022)
    try:
        db.reopen()
        db.close()
    finally:
        assert os.umask(before) == 0o022
    assert stat.S_IMODE(db.path.stat().st_mode) == 0o600


def test_no_query_changes_a_setting_or_touches_a_file(receiver, tmp_path):
    file = tmp_path / "private.csv"
    file.write_text("a\n1\n")
    post(receiver.endpoints, one_turn())
    reader = Reading(RemoteReader(receiver.endpoints.http_url, receiver.token))
    for query in [
        f"ATTACH '{tmp_path}/new.duckdb'",
        "INSTALL httpfs",
        "LOAD parquet",
        "PRAGMA enable_profiling",
        "SET VARIABLE a = 1",
        "CALL enable_logging()",
        "CHECKPOINT",
        "CREATE TEMP TABLE a AS SELECT 1",
        "WITH gone AS (DELETE FROM facts.spans RETURNING 1) FROM gone",
        f"EXPORT DATABASE '{tmp_path}/out'",
        f"SELECT (FROM read_text('{file}') SELECT content)",
        f"FROM query('FROM read_blob(''{receiver.store.path}'')')",
        f"FROM query_table('{file}')",
        f"DESCRIBE '{file}'",
        f"SUMMARIZE FROM '{file}'",
        f"FROM glob('{tmp_path}/*')",
    ]:
        with pytest.raises(QueryError):
            reader.rows(query)
    assert span_count(receiver.reader) == 2
    assert [each for each in tmp_path.iterdir() if not each.name.startswith("received.")] == [file]


def test_status_is_told_what_was_refused_and_why(receiver):
    post(receiver.endpoints, b"\xff\xff")
    call(receiver.endpoints, b"\xff\xff")
    post(receiver.endpoints, headers={"Origin": PAGE})
    request(receiver.endpoints.http_url + "/", "{}", JSON)
    ask(receiver, "not an export")
    reply = RemoteReader(receiver.endpoints.http_url, receiver.token).request("POST", "/api/maintenance/status", b"{}")
    assert {"not valid OTLP": 2, "foreign origin or host": 1, "wrong path": 1} in json.loads(reply).values()
