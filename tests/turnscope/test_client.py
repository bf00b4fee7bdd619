import json
import re
import shlex
import subprocess
import sys

import pytest

import turnscope
from tests.support.database import Reading
from tests.support.recordings import ROOT
from turnscope.samples import add_samples
from turnscope_collector.access.ownership import Ownership


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_a_file_a_receiver_and_a_url_read_alike(receiver, sample_file, tmp_path):
    add_samples(receiver.store)
    path = tmp_path / "received.duckdb"
    clients = [
        turnscope.connect(sample_file),
        turnscope.connect(path),
        turnscope.connect(receiver.endpoints.http_url, token=Ownership(path).owner().token),
    ]
    for client in clients:
        [conversation] = client.conversations("checkout status:error")
        assert (conversation.conversation_id, conversation.turn_count) == ("incident-77", 2)
        assert [turn.status for turn in client.turns("77")] == ["ok", "error"]
        table = client.sql("SELECT ? + turn_count AS n FROM conversations WHERE agent_name = ?", [1, "oncall"])
        assert table.to_pylist() == [{"n": 3}]


def test_messages_are_typed_and_histories_can_be_cut(default_samples, caplog):
    with turnscope.connect() as client:
        assert [message.parts[0].content for message in client.messages("77", turn=-1)] == ["Apply it"]
        first, second = client.new_messages("77", 1), client.new_messages("77")
        assert client.all_messages("77") == first + second
        assert client.all_messages("77", until=1) == first
    assert "ReinjectSystemPrompt" in caplog.text


@pytest.mark.slow
def test_calls_come_in_order_for_a_turn_a_conversation_or_everything(default_samples):
    client = turnscope.connect()
    for method, view in ((client.tool_calls, "tool_calls"), (client.llm_calls, "llm_calls")):
        query = f"SELECT span_id FROM {view} WHERE conversation_id = 'incident-77' ORDER BY started_at"
        assert [call.span_id for call in method("77")] == client.sql(query)[0].to_pylist() != []
        assert method("77", 1) + method("77", 2) == method("77")
        assert len(method()) == client.sql(f"FROM {view}").num_rows


def test_sums_are_ordinary_numbers(default_samples):
    query = "SELECT sum(input_tokens), 1.5, [sum(1)], {'n': sum(1)}, sum(9e18::BIGINT) FROM turns"
    types = [str(column.type) for column in turnscope.connect().sql(query).columns]
    assert types == ["int64", "double", "list<l: int64>", "struct<n: int64>", "double"]


def test_mistakes_raise_the_public_error_at_once(default_samples):
    with pytest.raises(turnscope.TurnscopeError, match="no database"):
        turnscope.connect("missing.duckdb")
    with pytest.raises(turnscope.TurnscopeError, match="one value for each"):
        turnscope.connect().sql("SELECT $name", {"name": 1})


def test_without_pydantic_ai_a_history_names_the_extra(default_samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai.messages", None)
    with pytest.raises(ImportError, match=r"turnscope\[pydantic-ai\]"):
        turnscope.connect().all_messages("77")


@pytest.mark.slow
def test_the_example_resumes_one_conversation_and_forks_another(receiver, monkeypatch, tmp_path):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.endpoints.http_url)
    monkeypatch.setenv("TURNSCOPE_DB", str(tmp_path / "received.duckdb"))
    subprocess.run([sys.executable, ROOT / "examples" / "resume_and_fork.py"], check=True)
    query = "SELECT turn_count, last_assistant_text, forked_from IS NOT NULL FROM conversations ORDER BY started_at"
    assert Reading(receiver.reader).tuples(query) == [
        (2, "The plan so far: A weekend in Kyoto + temples", False),
        (1, "The plan so far: A weekend in Kyoto + food markets", True),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["python.md", "resuming.md"])
def test_the_python_in_the_docs_runs(default_samples, page):
    exec("\n".join(snippets(page, "python")), names := {})
    assert "recorded" in names


@pytest.mark.slow
@pytest.mark.parametrize("page", ["filters.md", "reading.md", "resuming.md"])
def test_the_commands_in_the_docs_run(default_samples, command, page):
    lines = "".join(snippets(page, "sh")).splitlines()
    assert lines
    for line in lines:
        code, _, err = command(*shlex.split(line)[1:])
        assert code == 0 and "Nothing" not in err, line


def test_the_mcp_settings_in_the_docs_name_a_command(command):
    [settings] = map(json.loads, snippets("mcp.md", "json"))
    assert "MCP" in command(*settings["mcpServers"]["turnscope"]["args"], "--help").out
