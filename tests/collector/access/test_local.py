import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import turnscope
from tests.support.otlp import spans_request, turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.access.ownership import Ownership
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.database import Database
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import QueryError


def test_connect_leaves_the_umask_alone_even_if_the_database_must_be_written_first(tmp_path, monkeypatch):
    path = tmp_path / "a.duckdb"
    with closing(Store(path)) as store:
        store.add(decode_protobuf(spans_request(turn("t", 0, [], "Hi", "Hello")), "traces"))
        store.catch_up()
        store.run(lambda tables: tables.execute("UPDATE meta.settings SET value = '0' WHERE name = 'derivation'"))
    monkeypatch.setattr(os, "umask", lambda mask: pytest.fail("the umask was set"))
    client = turnscope.connect(path)
    assert "Hi" in repr(client.sql("SELECT user_text FROM turns"))
    with pytest.raises(QueryError):
        client.sql("SELECT nonsense")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.duckdb", "a.duckdb.lock"]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_what_a_reader_spills_is_in_a_private_folder(tmp_path):
    path, folder = tmp_path / "a.duckdb", tmp_path / "a.duckdb.tmp"
    Database(path).close()
    with closing(Database(path, read_only=True)) as database, database.connect() as connection:
        connection.execute("SET memory_limit = '60MB'")
        connection.execute("CREATE TEMP TABLE t AS SELECT md5(range::TEXT) FROM range(2000000)")
        assert any(folder.iterdir())
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not folder.exists()


def test_a_burst_of_queries_shares_one_opening_and_then_lets_go(tmp_path):
    path = tmp_path / "a.duckdb"
    Store(path).close()
    reader, other = PathReader(path), Ownership(path)
    with reader.kept_open():
        with ThreadPoolExecutor(3) as pool:
            assert [len(each) for each in pool.map(reader.sql, ["FROM turns"] * 6)] == [0] * 6
        assert not other.try_acquire()
    assert other.try_acquire()
    other.release()
