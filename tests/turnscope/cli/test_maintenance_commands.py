import json
import lzma
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import http
from tests.support.database import Database, Reading
from tests.support.file_search import turn_on_outbox
from tests.support.otlp import Trace, spans_request, turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.maintenance import rebuilding
from turnscope_schemas.format import write_setting

LONG_AGO = -(10**8)
# Short text that is not compressed, so that it can be seen in the file.
SPANS = [
    *turn("xyzzy", LONG_AGO, [], "Hi", "Yes", "first-conversation"),
    *turn("turn-of-the-second", LONG_AGO + 10, [], "Ho", "No", "second-conversation"),
    Trace("plain").span("GET /", at=(LONG_AGO, LONG_AGO + 1)),
]


@pytest.fixture
def closed(tmp_path):
    with closing(Database(tmp_path / "it's.duckdb")) as database:
        database.send(SPANS)
    return database.path


@pytest.fixture
def served(receiver):
    receiver.store.add(decode_protobuf(spans_request(SPANS), "traces"))
    return receiver.store.path


@pytest.fixture(params=["closed", "served"])
def path(request):
    return request.getfixturevalue(request.param)


def conversations(path):
    return Reading(PathReader(path)).column("SELECT conversation_id FROM conversations ORDER BY 1")


@pytest.mark.slow
def test_the_commands_work_with_or_without_a_receiver(run, path, tmp_path):
    status = json.loads(run("status", "--db", path, "--format", "json")[1])
    assert [status[name] for name in ("conversations", "spans", "spans_without_genai")] == [2, 5, 1]
    copy = tmp_path / "copy.duckdb"
    assert run("backup", copy, "--db", path)[0] == 0
    assert "Derived 3 traces again" in run("rebuild", "--db", path)[1]
    assert Reading(PathReader(copy)).views() == Reading(PathReader(path)).views()
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert [each for each in tmp_path.iterdir() if ".turnscope-" in each.name] == []

    assert "Deleted first-conversation: 1 conversation" in run("delete", "st-conversation", "--db", path, "--yes")[1]
    assert "Would delete 1 conversation, 1 turn and 3" in run("prune", "--older-than=30d", "--dry-run", "--db", path)[1]
    assert conversations(path) == ["second-conversation"]
    assert run("prune", "--older-than", "30d", "--db", path, typed="y\n")[0] == 0
    assert conversations(path) == []


@pytest.mark.parametrize("command", [("delete", "first-conversation"), ("prune", "--older-than", "1d")])
def test_nothing_is_deleted_without_consent(run, served, command):
    for typed in ("n\n", "\n", ""):
        code, said = run(*command, "--db", served, typed=typed)
        assert (code, "nothing was changed" in said) == (1, True)
    assert len(conversations(served)) == 2


def test_delete_takes_no_id_that_is_unclear(run, served):
    assert run("delete", "-", "--db", served, "--yes")[0] == run("delete", "conversation", "--db", served)[0] == 3
    code, said = run("delete", "turn-of-the-second", "--db", served, "--yes")
    assert (code, "belongs to the conversation second-conversation" in said) == (1, True)
    assert len(conversations(served)) == 2


def test_status_says_what_went_wrong(run, receiver):
    db = Reading(receiver.reader)
    db.store = receiver.store
    turn_on_outbox(db)
    receiver.store.run(lambda tables: write_setting(tables.connection, "shipping_error", "refused \x1b[2J"))
    url = f"{receiver.endpoints.http_url}/v1/traces"
    assert http.request(url, spans_request(SPANS[:2]), http.PROTOBUF).status == 200
    assert http.request(url, b"\xff\xff", http.PROTOBUF).status == 400
    receiver.store.catch_up()
    receiver.store.change(lambda ingest: ingest.state.derived.give_up(1, "too odd"))
    lines = {line[:11].strip(): line[11:] for line in run("status", "--db", receiver.store.path)[1].splitlines()}
    assert lines["Receiver"] == receiver.endpoints.http_url
    assert lines["Refused"].startswith("1 × ")
    assert lines["Problems"] == "1 trace: too odd"
    assert (lines["Shipping"], lines[""]) == ("1 trace waiting for ClickHouse", "last error: refused ␛[2J")


def test_status_names_the_setting_that_would_record_more(run, db):
    db.replay("content-switched-off")
    db.close()
    assert "include_content=True" in run("status", "--db", db.path)[1]


def test_deleted_bytes_are_in_neither_a_backup_nor_a_purged_file(run, closed, tmp_path):
    run("delete", "first-conversation", "--db", closed, "--yes")
    assert b"xyzzy" in closed.read_bytes()
    run("backup", tmp_path / "copy", "--db", closed)
    assert run("prune", "--purge", "--db", closed)[0] == 0
    assert [file for file in tmp_path.iterdir() if b"xyzzy" in file.read_bytes()] == []
    assert conversations(closed) == ["second-conversation"]


@pytest.mark.slow
def test_an_older_file_is_replaced_only_by_a_deletion_and_its_original_goes_with_a_purge(run, tmp_path):
    path, original = tmp_path / "old.duckdb", tmp_path / "old.duckdb.format-1"
    path.write_bytes(old := lzma.decompress((Path(__file__).parents[2] / "schemas/formats/1.xz").read_bytes()))
    for command in (["status"], ["backup", tmp_path / "copy"], ["prune", "--older-than=0s", "--dry-run"]):
        assert run(*command, "--db", path)[0] == 0
    assert path.read_bytes() == old
    assert f"{original} still holds" in run("delete", conversations(path)[0], "--db", path, "--yes")[1]
    assert f"Removed {original}" in run("prune", "--purge", "--db", path)[1]
    assert not original.exists()


def test_delete_takes_an_id_that_has_no_turns(run, tmp_path):
    with closing(Database(tmp_path / "turnless.duckdb")) as db:
        db.send([Trace().span("moderation", attributes={"session.id": "turnless"})])
    assert "0 turns and 1 span" in run("delete", "turnless", "--db", db.path, "--yes")[1]


def test_a_purge_is_refused_before_anything_is_deleted_while_a_receiver_runs(run, served):
    code, said = run("prune", "--purge", "--older-than", "1d", "--yes", "--db", served)
    assert (code, "stop the receiver" in said, len(conversations(served))) == (1, True, 2)


def test_a_backup_leaves_the_receiver_its_lock(run, served, tmp_path):
    run("backup", tmp_path / "copy", "--db", served)
    opening = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", served]
    assert "Could not set lock" in subprocess.run(opening, capture_output=True, text=True).stderr


def test_a_backup_replaces_nothing_by_accident(run, served, tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    assert "nothing was changed" in run("backup", notes, "--db", served)[1]
    assert "the database itself" in run("backup", served, "--db", served, "--yes")[1]
    assert "No such file or directory" in run("backup", tmp_path / "nowhere" / "copy", "--db", served)[1]
    assert notes.read_text() == "mine"


def test_the_routes_need_the_token_and_a_sound_request(receiver, tmp_path):
    url, token = (
        f"{receiver.endpoints.http_url}/api/maintenance",
        {"Authorization": f"Bearer {receiver.token}", **http.JSON},
    )
    assert http.request(f"{url}/status", b"{}", http.JSON).status == 401
    assert http.request(f"{url}/prune", b'{"before": "2020-01-01T00:00:00Z", "dryrun": true}', token).status == 400
    assert http.request(f"{url}/snapshot", json.dumps({"folder": str(tmp_path)}), token).status == 400


def test_no_command_creates_a_database(run, tmp_path):
    for command in (["status"], ["rebuild"], ["delete", "x"], ["prune", "--purge"], ["backup", tmp_path / "copy"]):
        assert "there is no database" in run(*command)[1]
    assert list(tmp_path.iterdir()) == []


def test_a_rebuild_mends_derived_rows_even_if_it_is_interrupted(db):
    db.replay("forks")
    before = db.views()
    spoil = "UPDATE derived.bodies SET text = 'wrong'; UPDATE derived.segments SET conversation_id = 'wrong'"
    db.store.change(lambda ingest: ingest.tables.execute(spoil))
    assert rebuilding.start(db.store) > 0
    db.reopen()
    assert db.views() == before
