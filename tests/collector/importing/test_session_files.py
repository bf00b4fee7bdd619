import codecs
import gzip
import re
import shutil
import threading
import time
from datetime import UTC, datetime

import pytest

from tests.support.assistants import SESSIONS, files_of, import_files, telemetry
from tests.support.database import Reading
from turnscope.samples import open_samples
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sources import find_sources
from turnscope_collector.importing.watching import Watch
from turnscope_collector.importing.writing import write_otlp
from turnscope_collector.privacy.options import NO_PRIVACY, Privacy
from turnscope_collector.store.maintenance import ages, deleting, removal
from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import change
from turnscope_reader.marks.writing import write_marks

HOMES = {"claude-code": ".claude", "codex": ".codex", "gemini-cli": ".gemini"}
TURNS = "SELECT turn_id, trace_id, span_id, status, user_text, assistant_text, input_tokens, project FROM turns"
WITH_SUB_AGENTS = ("claude-code/subagent-background", "codex/subagent", "gemini-cli/subagent")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def install(home, *names):
    for name in names:
        shutil.copytree(SESSIONS[name] / "files", home / HOMES[name.partition("/")[0]], dirs_exist_ok=True)


def only_file(name):
    [file] = files_of(name)[0].rglob("*.jsonl")
    return file


def test_assistants_are_found_in_their_homes_and_nothing_else_there_is_read(home, receiver, run, monkeypatch):
    def imported():
        code, said = run("import", "--assistants", "--db", receiver.store.path)
        assert code == 0, said
        return said

    install(home, *WITH_SUB_AGENTS)
    (home / ".codex").rename(home / "elsewhere")
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    (home / ".claude" / "history.jsonl").write_text('{"display": "hello", "sessionId": "s", "type": "user"}\n{')
    shutil.copy(SESSIONS["codex/fork"] / "001.logs.pb", home / ".claude")
    assert re.fullmatch(r"Imported \d+ new rows from 6 files.\n(No price is known for .*\n)?", imported())
    agents = Reading(receiver.reader).column("SELECT agent_name FROM conversations ORDER BY 1")
    assert agents == list(HOMES)
    assert imported() == "Imported 0 new rows from 6 files.\n"


def test_homes_with_no_sessions_are_named(home, run, tmp_path):
    code, said = run("import", "--assistants", "--db", tmp_path / "new.duckdb")
    assert code == 1
    assert str(home / ".gemini") in said
    assert not (tmp_path / "new.duckdb").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude-code/compaction", "codex/auto-compaction", "gemini-cli/auto-compaction"])
def test_a_file_that_grows_by_half_lines_ends_as_if_it_were_read_whole(name, db, tmp_path):
    whole, cursors, file = only_file(name).read_bytes(), Cursors(None), tmp_path / only_file(name).name
    first_line, earlier = whole.index(b"\n") + 1, set()
    for end in (*range(first_line, len(whole), len(whole) // 5), len(whole)):
        file.write_bytes(whole[:end])
        import_files(db, [file], cursors=cursors)
        ids = set(db.tuples("SELECT turn_id, trace_id, span_id FROM turns"))
        assert ids >= earlier
        earlier = ids
    grown = db.rows(f"{TURNS} ORDER BY turn_index")
    assert import_files(db, [file]) == 0
    assert [turn["status"] for turn in grown] == ["ok"] * len(grown)
    assert grown[-1]["assistant_text"] == "It was cart.py."


def test_a_file_saved_another_way_reads_the_same(db, tmp_path):
    clean = only_file("claude-code/failures")
    lines = clean.read_bytes().splitlines()
    saved = codecs.BOM_UTF8 + b"\r\n\r\n".join([b'{"type": "new-kind"}', *lines, b'{"type": "newer", "message": 1}'])
    (tmp_path / "SESSION.TXT").write_bytes(saved)
    assert import_files(db, [tmp_path / "SESSION.TXT"]) > 0
    assert import_files(db, [clean]) == 0


def test_a_session_that_is_compressed_and_moved_is_still_known(db, tmp_path):
    plain, cursors = only_file("codex/failures"), Cursors(None)
    (packed := tmp_path / f"{plain.name}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert import_files(db, [packed], cursors=cursors) > 0
    assert db.value("SELECT count(*) FROM turns") == 3
    assert [list(source.read(db.path)) for source in find_sources([plain], cursors)] == [[]]


def test_a_broken_row_is_reported_once_and_costs_only_itself(receiver, run, tmp_path):
    lines = only_file("codex/failures").read_bytes().splitlines(keepends=True)
    (file := tmp_path / "rollout.jsonl").write_bytes(b"".join([*lines[:3], b'{"type": "resp\n', *lines[3:]]))
    first, second = (run("import", file, "--db", receiver.store.path) for _ in range(2))
    assert (first[0], second[0]) == (1, 0)
    assert f"{file}:4: this row was left out" in first[1]
    assert Reading(receiver.reader).value("SELECT count(*) FROM turns") == 3


def test_a_mark_stays_on_its_turn_when_the_file_joins_the_telemetry(db):
    db.store.add(telemetry("claude-code/defaults"))
    [turn] = db.tuples("SELECT conversation_id, turn_id FROM turns WHERE turn_index = 1")
    write_marks(db.reader, write_otlp, [(Location(*turn), change("bad"))])
    import_files(db, files_of("claude-code/defaults"))
    assert db.tuples("SELECT conversation_id, turn_id FROM scores WHERE label = 'bad'") == [turn]


def test_the_demo_has_a_coding_session():
    with open_samples() as reader:
        assert Reading(reader).tuples("SELECT agent_name, turn_count FROM conversations WHERE project <> ''") == [
            ("codex", 2)
        ]


def test_redaction_applies_to_rows(db):
    import_files(db, files_of("codex/failures"), Privacy(redact=["lint"]))
    assert "lint" not in repr(db.views())
    assert db.value("SELECT count(*) FROM turns") == 3


@pytest.mark.parametrize("with_telemetry", [False, True])
def test_a_deleted_session_leaves_nothing_and_does_not_come_back(db, with_telemetry):
    import_files(db, files_of(*WITH_SUB_AGENTS))
    if with_telemetry:
        db.store.add(telemetry(*WITH_SUB_AGENTS))
    for conversation_id in db.column("SELECT conversation_id FROM conversations"):
        deleting.delete(db.store, conversation_id)
    assert import_files(db, files_of(*WITH_SUB_AGENTS)) == 0
    assert "cart" not in repr(db.views())


def test_pruning_takes_a_session_with_telemetry_whole_or_not_at_all(db):
    import_files(db, files_of(*WITH_SUB_AGENTS))
    db.store.add(telemetry(*WITH_SUB_AGENTS))
    newest = db.rows("FROM conversations ORDER BY ended_at")[-1]
    turns = db.rows(f"{TURNS} WHERE conversation_id = ? ORDER BY turn_index", newest["conversation_id"])
    prune_before(db, db.value("SELECT max(started_at) FROM turns"))
    import_files(db, files_of(*WITH_SUB_AGENTS))
    assert db.rows(f"{TURNS} ORDER BY turn_index") == turns
    prune_before(db, datetime(2100, 1, 1, tzinfo=UTC))
    assert db.tuples("SELECT (SELECT count(*) FROM logs), (SELECT count(*) FROM spans)") == [(0, 0)]


def prune_before(db, moment):
    """As retention does when one conversation is too large to keep."""

    def drop(ingest):
        rule = ages.Rule(int(moment.timestamp() * 1e6), by_turn=True)
        removal.remove(ingest, ages.oldest(ingest.tables, rule, 10**9)[0])

    removal.in_transaction(db.store, drop)


def test_watching_picks_up_new_files_and_new_rows(home, receiver):
    stopping, reports, views = threading.Event(), [], Reading(receiver.reader)
    watch = Watch([home / ".claude"], receiver.store.path, NO_PRIVACY)
    thread = threading.Thread(target=watch.run, args=[stopping, reports.append])
    thread.start()
    try:
        whole = only_file("claude-code/failures").read_bytes()
        (file := home / ".claude" / "projects" / "p" / "s.jsonl").parent.mkdir(parents=True)
        cut = whole.index(b"Is that serious?")
        for piece, turns in ((whole[:cut], 1), (whole[cut:], 3)):
            with file.open("ab") as stream:
                stream.write(piece)
            while views.value("SELECT count(*) FROM turns") != turns:
                assert thread.is_alive()
                time.sleep(0.05)
    finally:
        stopping.set()
        thread.join()
    assert file.read_bytes() == whole
