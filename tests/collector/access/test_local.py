import os
from contextlib import closing

import pytest

import turnscope
from tests.support.otlp import spans_request, turn
from turnscope_collector.decode.protobuf import decode_protobuf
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
