"""The upgrade from format 1, which makes a new file."""

import json
import os
import threading
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from tests.schemas.released_formats import FORMATS, alter, lasting_answers, unpack
from tests.support.database import Database, Reading
from tests.support.format_1 import write_format_1
from tests.support.otlp import spans_request, turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store import outbox
from turnscope_collector.store.upgrade import format_1, migration
from turnscope_collector.store.upgrade.files import UpgradeFiles
from turnscope_schemas.errors import DatabaseError, QueryError
from turnscope_schemas.format import read_setting

ANSWERS = json.loads((FORMATS / "1.json").read_bytes())


class Killed(BaseException):
    pass


@pytest.fixture
def old(tmp_path):
    """With a change that is in its write-ahead log alone."""
    unpack(1, path := tmp_path / "old.duckdb")
    alter(path, "INSERT INTO meta.settings VALUES ('shipping_source', '7')")
    return path


def contents(path):
    return path.read_bytes(), Path(f"{path}.wal").read_bytes()


@pytest.mark.slow
def test_reading_leaves_the_file_as_it_is_and_follows_the_older_releases_writes(old, capfd):
    before, reading = contents(old), Reading(PathReader(old))
    assert lasting_answers(reading) == ANSWERS
    assert contents(old) == before
    assert capfd.readouterr().err.count("an upgraded copy") == 1
    alter(old, "DELETE FROM facts.logs")
    assert reading.value("SELECT count(*) FROM logs") == 0


def test_writing_keeps_the_original_and_the_settings_the_outbox_and_every_record(old, monkeypatch, capsys):
    alter(
        old,
        """
        INSERT INTO meta.settings VALUES ('outbox', 'clickhouse://somewhere');
        UPDATE meta.settings SET value = 'app.ticket' WHERE name = 'conversation_attribute';
        INSERT INTO meta.outbox VALUES (1, 1, 'deleted');
        INSERT INTO facts.logs SELECT * REPLACE (digest // 2 AS digest) FROM facts.logs;
        DROP TABLE derived.bodies""",
    )
    before = contents(old)
    monkeypatch.setattr(format_1, "_BATCH_RECORDS", 25)
    with closing(Database(old)) as db:
        assert db.value("SELECT count(*) FROM logs") == 2 * len(ANSWERS["logs"])
        assert db.value("SELECT count(*) FROM spans") == len(ANSWERS["spans"])
        assert db.store.rules.conversation_attribute == "app.ticket"
        assert db.store.run(outbox.source_id) == 7
        waiting = {each.trace_id: each.is_deleted for each in db.store.run(lambda tables: outbox.oldest(tables, 999))}
        assert waiting == {"deleted": True, **dict.fromkeys(db.column("SELECT trace_id FROM facts.traces"), False)}
    assert contents(UpgradeFiles(old).original) == before
    said = capsys.readouterr().err
    assert ("records copied" in said, "old.duckdb.format-1" in said) == (True, True)


def test_long_values_arrive_whole_and_a_resend_is_still_recognised(tmp_path):
    spans = turn("turn", 0, [], "Hi", answer := "é🙂 long\n" * 100_000)
    write_format_1(path := tmp_path / "old.duckdb", decode_protobuf(spans_request(spans), "traces").spans)
    with closing(Database(path)) as db:
        assert db.value("SELECT text FROM messages WHERE role = 'assistant'") == answer
        assert db.value("SELECT max(strlen(fragment)) FROM facts.contents") < 10_000
        assert db.send(spans).spans == 0


def test_an_interrupted_upgrade_goes_on_where_it_stopped(old, monkeypatch):
    cancel, stored, real = threading.Event(), [], migration.Ingest.write

    def write(self, batches):
        stored.append(sum(added.spans + added.logs for added in real(self, batches)))
        cancel.set()

    monkeypatch.setattr(format_1, "_BATCH_RECORDS", 25)
    monkeypatch.setattr(migration.Ingest, "write", write)
    with pytest.raises(QueryError, match="cancelled"):
        migration.upgraded_for_reading(old, cancel)
    with closing(Database(old)) as db:
        assert lasting_answers(db) == ANSWERS
    assert len(stored) > 1 and all(stored)


@pytest.mark.parametrize("can_link", [True, False])
def test_the_swap_survives_a_kill_before_any_of_its_steps(tmp_path, monkeypatch, can_link):
    def until_killed(real):
        def step(*paths):
            if next(steps, None) is None:
                raise Killed
            real(*paths)

        return step

    def refuse(*_):
        raise PermissionError

    for name, real in (("rename", os.rename), ("replace", os.replace), ("link", os.link if can_link else refuse)):
        monkeypatch.setattr(os, name, until_killed(real))
    for count in range(8):
        (folder := tmp_path / str(count)).mkdir()
        for name, text in {"db": "old", "db.wal": "log", "db.upgraded": "new", "db.format-1": "earlier"}.items():
            (folder / name).write_text(text)
        files, steps = UpgradeFiles(folder / "db"), iter(range(count))
        try:
            files.swap()
        except Killed:
            assert files.database.exists() or not can_link
            steps = iter(range(9))
            files.swap()
        found = {file.name: file.read_text() for file in folder.iterdir()}
        assert [found.pop(name) for name in ("db", "db.format-1", "db.format-1.wal")] == ["new", "old", "log"]
        assert list(found.values()) == ["earlier"]


def test_only_the_files_that_an_upgrade_kept_count_as_originals(tmp_path):
    kept = ["db.format-1", "db.format-1.17", "db.format-1.17.wal", "db.format-1.wal"]
    for name in [*kept, "db", "db.format-1.lock", "db.format-1-mine"]:
        (tmp_path / name).touch()
    assert [file.name for file in UpgradeFiles(tmp_path / "db").originals()] == kept


def test_a_file_that_cannot_be_upgraded_is_left_as_it_is(old):
    alter(old, "DELETE FROM facts.traces WHERE trace_key = 1")
    before = contents(old)
    with pytest.raises(DatabaseError, match="could not be upgraded"):
        Database(old)
    assert contents(old) == before
    with duckdb.connect(old, read_only=True) as connection:
        assert read_setting(connection, "format_version") == "1"
