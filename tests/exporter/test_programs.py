"""Whole programs, each in a process of its own, sending to a real receiver."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.database import Reading
from tests.support.recordings import ROOT
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings

# `weave.init` needs an account and calls W&B. Without it, Weave uses the application's provider.
OWN_PROVIDER = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
"""
COMPARED = ("conversations", "turns", "messages", "agent_runs", "llm_calls", "tool_calls", "contexts")
# Ids and times, and what names the producer or its process.
NOT_COMPARED = re.compile(r"(turn|trace|span)_id$|_at$|_ms$|producer|hints|resource")


@pytest.fixture
def run(monkeypatch):
    def run(program, endpoint, check=True):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
        assert not (check and result.returncode), result.stderr
        return result

    return run


def comparable(db):
    def kept(row):
        row = {name: value for name, value in row.items() if not NOT_COMPARED.search(name)}
        attributes = json.loads(row.pop("attributes", None) or "{}")
        return row | {key: value for key, value in attributes.items() if not key.startswith(("weave.", "gen_ai."))}

    return {
        view: sorted(map(kept, db.rows(f"FROM {view}")), key=lambda row: repr(sorted(row.items()))) for view in COMPARED
    }


@pytest.mark.slow
def test_a_program_for_weave_gives_the_same_views_with_turnscope(run, receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    program = Path(__file__).with_name("weave_program.py").read_text(encoding="utf-8")
    run(program.replace('weave.init("tests")', OWN_PROVIDER), receiver.endpoints.http_url)
    ported = program.replace("import weave", "import turnscope as weave").replace("from weave", "from turnscope")
    with receiving(Settings(tmp_path / "ported.duckdb", http_port=0, grpc_port=0)) as second:
        assert not run(ported.replace('weave.init("tests")', "weave.configure()"), second.endpoints.http_url).stderr
        ours = comparable(Reading(second.reader))
    theirs = comparable(Reading(receiver.reader))
    assert [len(theirs[view]) for view in ("conversations", "turns", "llm_calls", "tool_calls")] == [4, 8, 9, 5]
    for view in COMPARED:
        assert ours[view] == theirs[view]


def test_the_example_reads_as_one_conversation(run, receiver):
    run((ROOT / "examples" / "no_framework_agent.py").read_text(), receiver.endpoints.http_url)
    db = Reading(receiver.reader)
    totals = "service_name, turn_count, llm_call_count, tool_call_count, error_count"
    assert db.tuples(f"SELECT {totals} FROM conversations") == [("timetable", 2, 4, 2, 1)]
    roles = db.column("SELECT role FROM messages JOIN turns USING (turn_id) ORDER BY turn_index, position")
    assert roles == ["user", "assistant", "tool", "assistant", "tool", "assistant", "user", "assistant"]


def test_the_snippets_in_the_docs_record_what_they_say(run, receiver):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "exporter.md").read_text(), re.DOTALL)
    assert not run("\n".join(snippets), receiver.endpoints.http_url).stderr
    assert Reading(receiver.reader).tuples(
        "SELECT turn_index, user_text, assistant_text FROM turns ORDER BY started_at"
    ) == [
        (1, "Where is my refund?", "It went out on Monday."),
        (1, "What is this plant?", None),
        (1, "Thanks!", "You're welcome."),
        (2, "And my other order?", "It is on its way."),
        (1, "That was quick!", None),
    ]


def test_a_forked_child_sends_no_other_backends_key_and_a_bad_limit_only_warns(run, backend, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-vendor-key=secret")
    monkeypatch.setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "many")
    program = f"""
import os, sys, turnscope
turnscope.configure(endpoint="{backend.url}", headers={{"x-team": "a"}})
if os.fork():
    sys.exit(os.wait()[1])
turnscope.Conversation().start_turn().end()
assert os.environ["OTEL_EXPORTER_OTLP_HEADERS"]
"""
    [warning] = run(program, backend.url).stderr.splitlines()
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in warning
    assert [(request["x-team"], request.get("x-vendor-key")) for request in backend.requests] == [("a", None)]


def test_a_crash_sends_the_open_turn_as_failed_and_a_forked_child_sends_only_its_own(run, receiver):
    program = """
import os, sys, turnscope
turnscope.configure()
turnscope.Conversation().start_turn(user_message="parent").start_tool(name="open")
if not os.fork():
    turnscope.Conversation().start_turn(user_message="child").end()
    sys.exit()
os.wait()
raise KeyError("lost")
"""
    assert run(program, receiver.endpoints.http_url, check=False).returncode == 1
    turns = Reading(receiver.reader).tuples("SELECT user_text, status, tool_call_count FROM turns ORDER BY 1")
    assert turns == [("child", "ok", 0), ("parent", "error", 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "is_listening"), [("http/protobuf", False), ("http/protobuf", True), ("grpc", False)]
)
def test_a_receiver_that_is_down_costs_one_warning_and_no_wait_for_retries(run, monkeypatch, protocol, is_listening):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    # Longer than the test may take, unless the port is open and has to be waited for.
    monkeypatch.setenv("OTEL_BSP_EXPORT_TIMEOUT", "500" if is_listening else "600000")
    program = """
import sys, turnscope
assert "pydantic" not in sys.modules and "opentelemetry" not in sys.modules
turnscope.configure()
turnscope.Conversation().start_turn().end()
assert not turnscope.flush()
assert not {"duckdb", "pyarrow", "textual"} & set(sys.modules)
"""
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if is_listening:
            silent.listen()
        [warning] = run(program, f"http://127.0.0.1:{silent.getsockname()[1]}").stderr.splitlines()
    assert "Is `turnscope` running" in warning
