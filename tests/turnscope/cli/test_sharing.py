"""Pages, their cleaning, and reading a file or the samples with no database of one's own."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import turnscope
from tests.support.otlp import spans_request, turn
from tests.support.pages import Parsed, blob, everywhere, png
from tests.support.scores import trial
from turnscope.samples import demo_database
from turnscope_reader.exports import ExportFormat

KEY = "sk-" + "a1b2" * 8
STORY = Path(__file__).parents[3] / "sample_traces" / "stories" / "incident-with-sub-agents"


@pytest.fixture
def private(db, monkeypatch, tmp_path):
    """Two conversations, named after their users, that are full of secrets."""
    text = f'Ann\n"Müller" has {KEY}'
    for name in ("ann@shop.invalid", "bob@shop.invalid"):
        db.send(everywhere(text, name, [blob("image/png", png()), blob("text/plain", KEY.encode())]))
    db.send(
        [*trial("old", "keys", {"safe": True}, answer=text), *trial("new", "keys", {"safe": False}, at=9, answer=text)]
    )
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: db.reader)
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("format", [ExportFormat.HTML, ExportFormat.JSON, ExportFormat.OTLP])
def test_an_export_is_masked_everywhere_even_in_its_ids(private, command, format):
    options = ["--redact-secrets", "--redact", r"\w+@shop\.invalid", "--redact", r'Ann\s"M.ller"', "--redact", "AAA"]
    plain, masked = (command("export", "--all", "--format", format, *more).out for more in ([], options))
    for secret in (KEY, "@shop", "Ann"):
        assert secret in plain and secret not in masked
    assert "[REDACTED]" in masked
    if format is ExportFormat.HTML:
        assert len(Parsed(masked).values("article", "id")) == 4
        assert Parsed(masked).values("img", "src") == Parsed(plain).values("img", "src") != []
    if format is ExportFormat.JSON:
        assert blob("text/plain", KEY.encode())["content"] not in masked


def test_a_masked_conversation_is_still_found_by_its_id(private, command):
    code, out, _ = command("export", "ann@shop.invalid", "--redact", "ann@")
    assert code == 0 and "shop.invalid" in out and "ann@" not in out and "Turn 1" in out


def test_no_content_keeps_the_turns_and_figures_and_nothing_that_was_said(samples, command, monkeypatch):
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: samples)
    page = Parsed(command("export", "--all", "--format", "html", "--no-content").out)
    query = """
        SELECT text FROM messages UNION SELECT reasoning FROM messages UNION SELECT result FROM tool_calls
        UNION SELECT system_instructions FROM llm_calls UNION SELECT error FROM turns
        UNION SELECT name FROM conversations"""
    said = [text[:25] for text in samples.sql(query)[0].to_pylist() if text and len(text) > 12]
    assert len(said) > 50 and not [text for text in said if text in page.text]
    assert "query_metrics" in page.text and "422 in, 145 out" in page.text and not page.values("img", "src")
    assert "leave nothing" in command("export", "incident-77", "--format", "openai", "--no-content").err


def test_a_report_goes_to_a_file_by_its_suffix_and_keeps_the_exit_code(private, command):
    code, out, _ = command("compare", "old", "new", "-o", "report.HTML", "--redact-secrets", "--fail-on-regression")
    page = Path("report.HTML").read_text(encoding="utf-8")
    assert code == 4 and "1 regressed" in out
    assert "regressed" in Parsed(page).text and "Müller" in page and KEY not in page + out
    command("compare", "old", "new", "-o", "report.json")
    assert json.loads(Path("report.json").read_bytes())["cases"][0]["change"] == "regressed"
    assert "writing plain text to report.pdf" in command("compare", "old", "new", "-o", "report.pdf").err


def test_export_says_what_it_writes_under_a_suffix_that_it_does_not_know(private, command):
    told = {
        name: command("export", "ann@shop.invalid", "-o", name).err for name in ("a.html", "a.htm", "a.md", "a.pdf")
    }
    assert [name for name in told if told[name]] == ["a.pdf"] and "writing Markdown to a.pdf" in told["a.pdf"]
    assert [Path(name).read_bytes()[:2] for name in told] == [b"<!", b"<!", b"# ", b"# "]


@pytest.mark.slow
def test_every_reading_command_and_connect_read_the_samples(command, tmp_path):
    for line, sign in {
        "list checkout": "incident-77",
        "search checkout": "checkout",
        "show incident-77": "Why is checkout slow?",
        "export incident-77": "Why is checkout slow?",
        "findings": "cache",
        "compare brief-prompt": "1 regressed",
        "sql FROM/**/experiments": "brief-prompt",
        "status": str(demo_database()),
    }.items():
        code, out, _ = command(*line.split(), "--demo")
        assert code == 0 and sign in out, line
    assert turnscope.connect(demo=True).conversation("incident-77").turn_count == 2
    assert "not both" in command("list", "--demo", "--db", "mine.duckdb").err
    assert "not an option of `turnscope serve`" in command("--demo", "serve").err
    assert not (tmp_path / "default.duckdb").exists()


def test_a_conversation_displays_in_a_notebook_and_is_still_a_plain_record(served_samples):
    conversation = turnscope.connect(served_samples).conversation("incident-77")
    [page] = Parsed(conversation._repr_html_()).values("iframe", "srcdoc")
    assert "Add an index on orders.customer_id." in Parsed(page).text
    assert pickle.loads(pickle.dumps(conversation)) == conversation == type(conversation)(**conversation.model_dump())


def test_view_opens_files_in_a_database_that_it_then_removes(command, monkeypatch, tmp_path):
    seen = []
    monkeypatch.setattr("turnscope.cli.view.has_terminal", lambda: True)
    monkeypatch.setattr(
        "turnscope.cli.view.run_viewer",
        lambda reader: seen.append((reader.store.path, reader.sql("SELECT conversation_id FROM conversations"))),
    )
    folder = shutil.copytree(STORY, tmp_path / "traces")
    (folder / "broken.json").write_text('{"resourceSpans": [')
    assert command("view", folder).code == 0
    [(path, table)] = seen
    assert table[0].to_pylist() == ["incident-77"] and not path.exists() and not (tmp_path / "default.duckdb").exists()
    code, _, err = command("view", folder / "broken.json")
    assert code == 1 and "broken.json" in err and len(seen) == 1


def test_a_file_counts_as_imported_if_some_of_its_spans_were(command, tmp_path):
    spans = [*turn("sound", 0, [], "Hi", "Hello"), *turn("nameless", 1, [], "Hi", "Hello")[:1]]
    spans[-1].trace_id = b""
    (file := tmp_path / "some.pb").write_bytes(spans_request(spans))
    assert command("import", file).out == "Imported 2 new spans from 1 file.\n"
