import gzip
import json
from contextlib import closing, suppress

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from typer.testing import CliRunner

from tests.collector.importing.files import DOCUMENTS, JSON_LINES, LINES, LOG_REQUEST, SPAN_REQUESTS, as_json
from tests.support.command import turnscope
from tests.support.database import Database, Reading
from turnscope.cli.main import app
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.importing import job
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_schemas.errors import UnavailableError

ALL_NEW = "Imported 6 new spans and 3 new log records from 1 file.\n"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "default.duckdb"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "traces.jsonl"
    path.write_bytes(JSON_LINES)
    return path


def run(*arguments):
    return CliRunner().invoke(app, ["import", *map(str, arguments)], catch_exceptions=False)


def test_a_file_gives_the_views_that_sending_it_would(file, database, db):
    for request in SPAN_REQUESTS:
        db.store.add(decode_protobuf(request, "traces"))
    db.store.add(decode_protobuf(LOG_REQUEST, "logs"))
    result = run(file)
    assert (result.exit_code, result.stdout, result.stderr) == (0, ALL_NEW, "")
    with closing(Database(database)) as imported:
        assert imported.views() == db.views()


def test_nothing_is_added_twice_within_a_file_or_by_a_second_import(file):
    file.write_bytes(JSON_LINES * 2)
    assert run(file).stdout == ALL_NEW
    assert run(file).stdout == "Imported 0 new spans from 1 file.\n"


def test_a_running_receiver_takes_the_import_in_one_commit(file, receiver):
    assert run(file, "--db", receiver.store.path).stdout == ALL_NEW
    assert Reading(receiver.reader).value("SELECT count(*) FROM turns") == 3
    assert receiver.store.revision().endswith("-1")


def test_an_import_carries_on_after_a_receiver_was_unavailable(file, receiver, monkeypatch):
    receive, failures = receiver.store.receive, [UnavailableError("turnscope is shutting down")]

    def fail_once(*arguments):
        with suppress(IndexError):
            raise failures.pop()
        return receive(*arguments)

    monkeypatch.setattr(job, "_BUNDLE_ENTRIES", 1)
    monkeypatch.setattr(receiver.store, "receive", fail_once)
    assert (run(file, "--db", receiver.store.path).exit_code, failures) == (0, [])
    assert Reading(receiver.reader).value("SELECT count(*) FROM spans") == 6


def test_an_import_obeys_both_its_own_privacy_options_and_the_receivers(file, tmp_path):
    with receiving(
        Settings(tmp_path / "private.duckdb", http_port=0, grpc_port=0, privacy=Privacy(["say"]))
    ) as receiver:
        assert run(file, "--db", receiver.store.path, "--redact", "done").exit_code == 0
        stored = repr(Reading(receiver.reader).tuples("SELECT user_text, assistant_text FROM turns"))
    assert ("é" in stored, "say" in stored, "done" in stored) == (True, False, False)


def test_privacy_variables_hold_with_no_receiver(file, database, monkeypatch):
    monkeypatch.setenv("TURNSCOPE_NO_CONTENT", "1")
    run(file)
    assert Reading(PathReader(database)).column("SELECT user_text FROM turns") == [None] * 3


def test_a_message_history_is_imported_however_it_is_indented(file, database):
    history = Agent(TestModel(custom_output_text="Hello.")).run_sync("Hi.").all_messages_json()
    file.write_bytes(history)
    assert run(file).stdout == "Imported 2 new spans from 1 file.\n"
    file.write_bytes(as_json(json.loads(history), indent=2))
    assert run(file).stdout == "Imported 0 new spans from 1 file.\n"
    assert Reading(PathReader(database)).tuples("SELECT user_text, assistant_text FROM turns") == [("Hi.", "Hello.")]


def test_bad_lines_are_named_and_the_rest_is_imported(file):
    no_ids = b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x"}]}]}]}'
    file.write_bytes(b"\n".join([LINES[0], b"", LINES[1][:100], no_ids, *LINES[1:]]))
    result = run(file)
    assert (result.exit_code, result.stdout) == (1, ALL_NEW)
    cut, without_ids = result.stderr.splitlines()
    assert cut.startswith(f"turnscope: {file}:3: this is not valid JSON")
    assert without_ids.startswith(f"turnscope: {file}:4: a span was left out")


def test_a_fault_in_indented_json_is_reported_at_its_own_line(file):
    lines = as_json(DOCUMENTS, indent=2).split(b"\n")
    lines[40] += b" oops"
    file.write_bytes(b"\n".join(lines))
    assert f"{file}:41: this is not valid JSON" in run(file).stderr


def test_a_flood_of_bad_lines_is_counted(file):
    file.write_bytes(JSON_LINES + b"noise\n" * 100)
    assert run(file).stderr.splitlines()[-1] == f"turnscope: {file}: and 80 more"


def test_a_folder_may_hold_other_files_and_the_database_itself(tmp_path, file):
    run(file)
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "more").write_bytes(gzip.compress(SPAN_REQUESTS[0]))
    (tmp_path / "notes.json").write_text('{"a": 1}')
    (tmp_path / ".hidden").write_bytes(LINES[0][:50])
    result = run(tmp_path)
    assert result.exit_code == 0
    assert result.stdout.startswith("Imported 0 new spans from 2 files. Skipped")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "it is empty"), (b"a,b", "expected OTLP")]
)
def test_a_file_with_nothing_to_import_is_an_error_and_makes_no_database(tmp_path, database, content, cause):
    path = tmp_path / "file"
    if content is not None:
        path.write_bytes(content)
    result = run(path)
    assert (result.exit_code, database.exists()) == (1, False)
    assert f"{path}: {cause}" in result.stderr


def test_a_folder_with_nothing_to_import_is_an_error(tmp_path):
    result = run(tmp_path)
    assert result.exit_code == 1
    assert "found nothing to import" in result.stderr


def test_standard_input_is_read_from_a_pipe(database):
    result = turnscope("import", "-", input=gzip.compress(JSON_LINES), text=False)
    assert (result.returncode, result.stdout.decode()) == (0, ALL_NEW)
    assert Reading(PathReader(database)).value("SELECT count(*) FROM conversations") == 1
