"""Upgrades a database that release 0.1.0 made.

`format_1.json.xz` holds the statements that it ran, the blocks that it shipped, and the rows that its views then gave.
"""

import json
import lzma
from pathlib import Path

import pytest

from tests.collector.clickhouse.cluster.comparing import assert_same_views, reading, rows_of
from turnscope_collector.clickhouse import schema, tables
from turnscope_collector.clickhouse.counters import SchemaError
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipping import ship_whole

RELEASED = json.loads(lzma.decompress(Path(__file__).with_name("format_1.json.xz").read_bytes()))


def make_released_database(urls):
    sessions = list(map(Session, urls))
    statements = RELEASED["modern" if sessions[0].profile.is_modern else "legacy"]
    for stage in ("tables", "views"):
        for session in sessions:
            for statement in statements[stage]:
                session.execute(statement, database="system")
    for query, block in RELEASED["inserts"]:
        sessions[0].server.post(block.encode("latin-1"), {"query": query, "insert_distributed_sync": 1})
    sessions[0].execute("INSERT INTO stored_marks VALUES ('format', 1)")


def assert_reads_as_released(url):
    for view, wanted in RELEASED["views"].items():
        if wanted:
            added = set(reading(url).reader.sql(f"SELECT * FROM {view} LIMIT 0").column_names) - wanted[0].keys()
            assert rows_of(reading(url), view, ignoring=added) == wanted, view


def test_format_1_is_upgraded_in_place_even_after_an_attempt_was_cut_short(nodes, db, monkeypatch):
    url, *others = urls = [f"{node.address}/released" for node in nodes]
    make_released_database(urls)
    db.replay(*RELEASED["recordings"])

    def lose_connection(*_):
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(schema, "_create_views", lose_connection)
        schema.initialise(url, None, others)
    for use in (lambda: reading(url).rows("SELECT 1"), lambda: ship_whole(db.store, url)):
        with pytest.raises(SchemaError, match="older format 1; run `turnscope cluster init`"):
            use()

    schema.initialise(url, None, others)
    assert_reads_as_released(url)
    ship_whole(db.store, url)
    assert_same_views(url, db)

    # A later release may nest a new column in rows that are already there.
    monkeypatch.setitem(tables.DECLARED["stored_segments"], "step.added", "Array(Nullable(String))")
    schema.initialise(url, None, others)
    counts = "SELECT count(), count(step.added) FROM stored_segments FINAL ARRAY JOIN step WHERE step.kind = 'llm'"
    assert reading(url).tuples(counts) == [(db.value("SELECT count(*) FROM llm_calls"), 0)]
    assert_same_views(url, db)


def test_the_released_tables_are_created_as_they_were(two_shards):
    session = Session(f"{two_shards[0].address}/released")
    statements = list(schema._create_tables(session, schema.Layout("pair")))
    assert [each for each in RELEASED["legacy"]["tables"] if each not in statements] == []
