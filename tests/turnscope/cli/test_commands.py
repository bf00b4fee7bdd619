import io
import json
import socket
import subprocess
from importlib.metadata import version

import pyarrow.parquet
import pytest

from tests.support.command import FREE_PORTS, TURNSCOPE, serving, turnscope
from tests.support.http import JSON, PROTOBUF, request
from tests.support.otlp import spans_request, turn


def test_the_version_is_the_distributions():
    assert turnscope("--version").stdout == f"turnscope {version('turnscope')}\n"


@pytest.mark.slow
def test_sql_works_while_a_receiver_runs_and_after_it_has_stopped(tmp_path):
    path = tmp_path / "facts.duckdb"
    query = ("sql", "SELECT user_text FROM turns", "--db", path, "--format", "json")
    with serving(path) as (process, owner):
        request(f"{owner.http_url}/v1/traces", spans_request(turn("t", 0, [], "Hi", "Hello")), PROTOBUF)
        assert json.loads(turnscope(*query).stdout) == [{"user_text": "Hi"}]
    assert process.returncode == 0
    assert json.loads(turnscope(*query).stdout) == [{"user_text": "Hi"}]


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--http-port", "--grpc-port"])
def test_a_port_in_use_gets_one_line_that_names_the_flag(flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = turnscope("serve", *FREE_PORTS, flag, port)
    assert (result.returncode, result.stderr) == (1, f"turnscope: port {port} is in use; choose another with {flag}\n")


@pytest.mark.slow
def test_with_no_terminal_the_demo_serves_the_samples_and_says_so(monkeypatch):
    monkeypatch.setenv("TURNSCOPE_TOKEN", "secret")
    command = [*TURNSCOPE, "--demo", *FREE_PORTS]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "runs as `turnscope serve`" in process.stderr.readline()
            url = next(word for word in process.stderr.readline().split() if word.startswith("http://"))
            body = json.dumps({"sql": "SELECT count(*) > 10 FROM conversations"})
            reply = request(f"{url}/api/sql", body, JSON | {"Authorization": "Bearer secret"})
            assert json.loads(reply.body)["rows"] == [[True]]
        finally:
            process.terminate()


def test_reading_a_database_that_does_not_exist_creates_nothing(tmp_path):
    result = turnscope("sql", "SELECT 1", "--db", tmp_path / "typo" / "a.duckdb")
    assert (result.returncode, "there is no database at" in result.stderr) == (1, True)
    assert not (tmp_path / "typo").exists()


def test_parquet_goes_to_standard_output(receiver):
    result = turnscope(
        "sql", "SELECT 7 AS n", "--db", receiver.store.path, "--format", "parquet", text=False, input=b""
    )
    assert pyarrow.parquet.read_table(io.BytesIO(result.stdout)).to_pylist() == [{"n": 7}]


def test_a_typed_database_beats_a_place_in_a_variable(receiver, monkeypatch):
    for name in ("TURNSCOPE_URL", "TURNSCOPE_CLICKHOUSE"):
        monkeypatch.setenv(name, "not an address")
    assert turnscope("prune", "--older-than", "1d", "--yes", "--db", receiver.store.path).returncode == 0
    both = turnscope("sql", "SELECT 1", "--url", receiver.endpoints.http_url, "--db", receiver.store.path)
    assert (both.returncode, "not both" in both.stderr) == (2, True)
