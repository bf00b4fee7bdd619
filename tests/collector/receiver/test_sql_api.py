import json
import threading

import pytest

from tests.support.http import JSON, request
from turnscope_collector.access.remote import RemoteReader
from turnscope_schemas.errors import QueryError


def ask(receiver, body, token=None):
    headers = JSON | {"Authorization": f"Bearer {token or receiver.token}"}
    reply = request(f"{receiver.endpoints.http_url}/api/sql", json.dumps(body), headers)
    return reply.status, json.loads(reply.body)


def test_a_result_is_columns_and_rows_of_plain_json(receiver):
    query = """
        SELECT ? AS given, '{"a":1}'::JSON AS json, sum(2::BIGINT) AS total, 'nan'::DOUBLE AS nan,
            TIMESTAMP '2026-01-02 03:04:05' AS time, INTERVAL 90 SECOND AS wait"""
    assert ask(receiver, {"sql": query, "params": ["x"]}) == (
        200,
        {
            "columns": ["given", "json", "total", "nan", "time", "wait"],
            "rows": [["x", '{"a":1}', 2, None, "2026-01-02T03:04:05", "P0M0DT90S"]],
        },
    )


def test_a_wrong_token_or_query_is_refused_with_the_cause(receiver):
    assert ask(receiver, {"sql": "SELECT 1"}, token="guess")[0] == 401
    status, reply = ask(receiver, {"sql": "SELECT nothing_here FROM turns"})
    assert (status, "nothing_here" in reply["message"]) == (400, True)
    status, reply = ask(receiver, {"query": "SELECT 1"})
    assert (status, "`sql`" in reply["message"]) == (400, True)


@pytest.mark.parametrize(
    "query",
    [
        "SHOW TABLES",
        "DESCRIBE turns",
        "SUMMARIZE turns",
        "EXPLAIN ANALYZE FROM turns",
        "FROM information_schema.tables;",
    ],
)
def test_every_kind_of_reading_is_allowed(db, query):
    assert db.rows(query)


def test_sql_can_only_read_the_database(db):
    for query in [
        "DELETE FROM facts.spans",
        "COMMIT; DELETE FROM facts.spans",
        "EXPLAIN ANALYZE DELETE FROM facts.spans",
        "SET threads = 1",
        f"COPY turns TO '{db.path}.csv'",
        f"FROM read_blob('{db.path}')",
        f"FROM '{db.path}'",
        "FROM checkpoint()",
    ]:
        with pytest.raises(QueryError, match=r"read-only|one statement|this database only|cannot read files"):
            db.rows(query)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_query_can_be_cancelled(receiver, is_remote):
    reader = RemoteReader(receiver.endpoints.http_url, receiver.token) if is_remote else receiver.reader
    cancel = threading.Event()
    threading.Timer(0.2, cancel.set).start()
    with pytest.raises(QueryError, match="cancelled"):
        reader.sql("SELECT sum(hash(range)) FROM range(1_000_000_000_000)", cancel=cancel)
