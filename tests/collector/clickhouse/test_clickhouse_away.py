"""What `--clickhouse` does when no ClickHouse answers. The tests with a server are in `cluster`."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.otlp import turn
from turnscope_collector.clickhouse.counters import SchemaError
from turnscope_collector.clickhouse.literals import bound
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_collector.clickhouse.server import RefusedError
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipping import shipping
from turnscope_collector.store.outbox import detach
from turnscope_schemas.errors import InvalidInputError, QueryError, UnavailableError


@pytest.fixture
def away():
    """An address where nothing listens, and nothing else can."""
    with closing(socket.socket()) as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/turnscope"


@contextmanager
def answering(status, body, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"


def in_json(exception, rows=()):
    """An error as ClickHouse 23.9 to 25.10 send it when JSONCompact was asked for."""
    return json.dumps({"meta": [], "data": rows, "rows": len(rows), "exception": exception}, indent="\t").encode()


def test_ingest_goes_on_and_the_backlog_and_its_cause_are_kept(db, away):
    db.send(turn("before", 0, [], "hi", "hello"))
    with shipping(db.store, away):
        db.send(turn("during", 5, [], "hi", "hello"))
    assert db.value("SELECT count(DISTINCT trace_id) FROM meta.outbox") == 2
    assert f"cannot be reached at {away}" in db.value("SELECT value FROM meta.settings WHERE name = 'shipping_error'")
    assert db.store.run(detach) == 2
    db.send(turn("after", 9, [], "hi", "hello"))
    assert db.rows("FROM meta.outbox") == []


@pytest.mark.parametrize("url", ["http://me:hunter2@localhost:8123", "https://localhost/db?password=hunter2"])
def test_credentials_in_an_address_are_refused_and_not_repeated(url):
    with pytest.raises(InvalidInputError, match="TURNSCOPE_CLICKHOUSE_PASSWORD") as refusal:
        ClickHouseReader(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["localhost:8123", "tcp://localhost:9000", "http://localhost:x", "http://localhost/a;b"]
)
def test_a_malformed_address_gets_an_example(url):
    with pytest.raises(InvalidInputError, match="one looks like"):
        ClickHouseReader(url)


@pytest.mark.parametrize(
    ("status", "body", "error", "message"),
    [
        (200, b"<html>Welcome</html>", InvalidInputError, "is not ClickHouse"),
        (502, b"Bad Gateway", UnavailableError, "cannot be reached"),
        (403, b"Code: 516. DB::Exception: me: Authentication failed", RefusedError, "refused the login"),
        (500, b"Code: 497. DB::Exception: me: Not enough privileges", RefusedError, "Not enough privileges"),
        (400, in_json('Code: 62. DB::Exception: Syntax error at "SELEC"\n'), QueryError, '^Syntax error at "SELEC"$'),
        (404, in_json("Code: 81. DB::Exception: Database x does not exist"), SchemaError, "no turnscope schema"),
        (200, in_json("Code: 241. DB::Exception: Memory limit exceeded", [[1]]), QueryError, "^Memory limit"),
        (403, b'{"exception": "Code: 516. DB::Exception: me: failed"}\n', RefusedError, "refused the login"),
    ],
)
def test_each_kind_of_failure_has_its_own_message(status, body, error, message):
    with answering(status, body) as url, pytest.raises(error, match=message):
        ClickHouseReader(url).sql("SELECT 1")


def test_parameters_fill_only_real_places_and_hold_no_quote():
    assert bound("SELECT '?', `?`, 1-? /* ? */, ?", [-1, "a'\\"]) == r"SELECT '?', `?`, 1- (-1)  /* ? */,  'a\x27\x5c' "
    with pytest.raises(QueryError, match="1 places for parameters, but 2"):
        bound("SELECT ?", [1, 2])


def test_https_needs_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering(200, b"26.1.1\tUTC\t0\n", tls) as url, pytest.raises(UnavailableError, match="certificate verify"):
        ClickHouseReader(url).sql("SELECT 1")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with answering(200, b"26.1.1\tUTC\t0\n", tls) as url:
        assert Session(url).profile.version == "26.1.1"
