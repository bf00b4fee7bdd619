import io
import json
from contextlib import closing

import pyarrow.parquet
import pytest

from tests.support.command import turnscope
from tests.support.database import Database
from tests.support.otlp import Trace, assistant, user
from turnscope_collector.store.content import sql_functions
from turnscope_schemas.errors import QueryError

TURNS = 400
ODD = {"list": ["a", "b" * 100, "c"], "text": 'says "[" ' * 20, "brackets": "[]", "map": {"key": "v" * 100}}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    spans, logs = [], []
    for number in range(TURNS):
        trace = Trace(f"turn {number}")
        more = {"user.id": f"u{number % 10}", "gen_ai.conversation.id": f"c{number // 2}", **ODD}
        given = [user(f"question {number} " * 500), assistant("So?"), user("Well")]
        trace.chat("chat", None, (number, number + 1), given, more=more, error="boom" if number % 2 else None)
        spans += trace.spans
        logs.append(trace.log("chat", number, f"body {number} " * 800, {"user.id": more["user.id"]}))
    with closing(Database(tmp_path_factory.mktemp("spans") / "spans.duckdb")) as database:
        database.send(spans)
        database.send_logs(logs)
        database.rows("FROM turns LIMIT 1")
        yield database


@pytest.fixture(autouse=True)
def _room_for_an_eighth_of_the_values(monkeypatch):
    monkeypatch.setattr(sql_functions, "_MOST_BYTES", 6000 * TURNS // 8)


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("FROM spans LIMIT 5", 5),
        ("FROM spans WHERE status = 'error' ORDER BY started_at DESC LIMIT 10", 10),
        ("SELECT spans.* FROM spans JOIN turns USING (trace_id) WHERE conversation_id = 'c7'", 2),
        ("SELECT name, duration_ms FROM spans", TURNS),
        ("SELECT span_id FROM spans WHERE short_attributes ->> 'user.id' = 'u7'", TURNS // 10),
        ("FROM logs ORDER BY logged_at DESC LIMIT 10", 10),
        ("SELECT span_id FROM logs WHERE short_attributes ->> 'user.id' = 'u7'", TURNS // 10),
        ("FROM contexts WHERE conversation_id = 'c7'", 6),
        ("SELECT text_preview, text_bytes FROM contexts", 3 * TURNS),
    ],
)
def test_a_query_puts_back_only_the_values_that_it_returns(stored, query, count):
    assert len(stored.rows(query)) == count


def test_a_query_that_needs_too_much_at_once_is_told_what_to_do(stored):
    with pytest.raises(QueryError, match=r"^the query needs .* the preview columns$"):
        stored.rows("SELECT attributes FROM spans")


def test_short_attributes_have_null_in_place_of_long_values(stored):
    short = json.loads(stored.value("SELECT short_attributes FROM spans ORDER BY start_ns LIMIT 1"))
    assert (short["user.id"], short["gen_ai.input.messages"]) == ("u0", None)
    assert {key: short[key] for key in ODD} == {"list": ["a", None, "c"], "text": None, "brackets": "[]", "map": None}


def test_every_span_can_be_exported_as_parquet(stored):
    expected = stored.rows("FROM spans ORDER BY start_ns LIMIT 3")
    stored.close()
    result = turnscope("sql", "FROM spans", "--db", stored.path, "--format", "parquet", text=False, input=b"")
    stored.__init__(stored.path)
    exported = pyarrow.parquet.read_table(io.BytesIO(result.stdout)).sort_by("start_ns")
    assert (len(exported), exported[:3].to_pylist()) == (TURNS, expected)
