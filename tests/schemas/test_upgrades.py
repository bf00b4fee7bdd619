import json
import sqlite3
from contextlib import closing

import pytest

from tests.schemas.released_formats import FORMATS, alter, lasting_answers, unpack
from tests.support.database import Database
from tests.support.otlp import turn

VERSIONS = sorted(int(file.stem) for file in FORMATS.glob("*.xz"))


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("was_derived_otherwise", [False, True])
def test_every_released_format_opens(tmp_path, version, was_derived_otherwise):
    unpack(version, path := tmp_path / "old.duckdb")
    if was_derived_otherwise:
        alter(path, "UPDATE meta.settings SET value = '0' WHERE name = 'derivation'")
        alter(path, "UPDATE derived.segments SET user_text = 'wrong', input_tokens = 0")
    with closing(Database(path)) as db:
        assert lasting_answers(db) == json.loads((FORMATS / f"{version}.json").read_bytes())
        db.send(turn("turn", 0, [], "Hi", "Yes", "new"))
        assert db.column("SELECT text FROM messages WHERE conversation_id = 'new' ORDER BY position") == ["Hi", "Yes"]


def newer(path):
    unpack(1, path)
    alter(path, "UPDATE meta.settings SET value = '999' WHERE name = 'format_version'")


def derived_by_newer(path):
    unpack(1, path)
    alter(path, "UPDATE meta.settings SET value = '999' WHERE name = 'derivation'")


def cut_short(path):
    unpack(1, path)
    path.write_bytes(path.read_bytes()[:300_000])


def overwritten(path):
    with closing(Database(path)) as db:
        db.replay("forks")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4] = b"oops"
    path.write_bytes(data)


def sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE mine (n)")


UNFIT = {
    "newer": (newer, "upgrade turnscope"),
    "derived by a newer release": (derived_by_newer, "upgrade turnscope"),
    "cut short": (cut_short, "it is damaged"),
    "overwritten": (overwritten, "it is damaged"),
    "SQLite": (sqlite, "no turnscope database"),
    "another's table": (lambda path: alter(path, "CREATE TABLE mine (n INTEGER)"), "not turnscope's"),
    "another's view": (lambda path: alter(path, "CREATE VIEW turns AS SELECT 1"), "not turnscope's"),
}


@pytest.mark.parametrize("kind", UNFIT)
def test_an_unfit_file_is_explained_and_left_untouched(run, tmp_path, kind):
    make, explanation = UNFIT[kind]
    make(path := tmp_path / "unfit.duckdb")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for command in (["rebuild"], ["prune", "--purge"]):
        code, said = run(*command, "--db", path)
        assert (code, explanation in said) == (1, True), said
    assert {file: file.read_bytes() for file in before} == before
