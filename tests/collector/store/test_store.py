import json
from contextlib import closing

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.otlp import Trace, assistant, said, turn, user
from turnscope_collector.jsontext import as_text
from turnscope_collector.store.columns import create_derived_tables
from turnscope_collector.store.content.packing import Fragments, unpacked
from turnscope_schemas import format, records
from turnscope_schemas.catalog import VIEWS

texts = st.text(max_size=8).map(lambda text: text * 30) | st.text(max_size=8)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
arrays = st.builds(
    json.dumps,
    st.lists(st.dictionaries(texts, values, max_size=3), max_size=4),
    ensure_ascii=st.booleans(),
    separators=st.sampled_from([(",", ":"), (", ", ": "), (" ,", ":")]),
    indent=st.sampled_from([None, None, 1]),
)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.dictionaries(texts, values | arrays, max_size=4))
def test_packing_loses_nothing(attributes):
    cut = Fragments({})
    template = cut.attributes(attributes).decode()
    assert unpacked(template, (cut.texts[digest] for digest in cut.digests)) == attributes


def test_the_spans_and_logs_views_give_back_what_was_sent(db):
    trace = Trace()
    attributes = {"history": json.dumps([user('say "é"\n' * 30)] * 2), "long": "\x01" * 200, "map": {"k": ["v" * 99]}}
    trace.span("span", attributes=attributes).events.add(name="event").attributes.add(key="k").value.string_value = (
        "e" * 200
    )
    db.send(trace.spans)
    db.send_logs([trace.log("span", body={"content": "b" * 200}, attributes=attributes)])
    [span], [log] = db.rows("FROM spans"), db.rows("FROM logs")
    assert json.loads(span["attributes"]) == json.loads(log["attributes"]) == attributes
    assert json.loads(span["events"])[0]["attributes"] == {"k": "e" * 200}
    assert json.loads(log["body"]) == {"content": "b" * 200}


def test_a_replayed_message_is_stored_once(db):
    history = [user("needle " * 40), assistant("noted")]
    for number in range(5):
        db.send(turn(f"turn {number}", number, history, "And?", "Yes", "c"))
        db.reopen()
    assert db.value("SELECT count(*) FROM contexts WHERE text LIKE 'needle%'") == 5
    assert db.value("SELECT count(*) FROM facts.contents WHERE fragment LIKE '%needle%'") == 1
    assert db.value("SELECT count(*) FROM derived.bodies WHERE text LIKE 'needle%'") == 1


def test_a_resend_changes_nothing(db):
    trace = Trace()
    first, second, log = trace.span("a"), trace.span("b"), trace.log("a", body="hello")
    assert (db.send([first]).spans, db.send([first, second, second]).spans) == (1, 1)
    assert db.send_logs([log, log]).logs == 2
    revision = db.reader.revision()
    assert (db.send([first, second]), db.send_logs([log, log])) == ((0, 0), (0, 0))
    assert db.reader.revision() == revision


def test_a_large_trace_in_small_batches_is_whole_when_asked_for(db):
    trace = Trace()
    for number in range(450):
        trace.tool(f"tool {number}", "agent", (number, number + 1))
    trace.agent("agent", at=(0, 500))
    for start in range(0, 451, 50):
        db.send(trace.spans[start : start + 50])
    db.reopen()
    assert db.tuples("SELECT status, tool_call_count FROM turns") == [("ok", 450)]


def test_every_view_and_column_has_a_comment(db):
    columns = db.rows(
        "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal"
    )
    assert {row["table_name"] for row in columns} == set(VIEWS)
    assert [row for row in columns if not row["comment"]] == []


@pytest.mark.parametrize(
    ("view", "model"),
    [
        ("conversations", records.Conversation),
        ("turns", records.Turn),
        ("messages", records.Message),
        ("contexts", records.ContextMessage),
        ("agent_runs", records.AgentRun),
        ("llm_calls", records.LlmCall),
        ("tool_calls", records.ToolCall),
    ],
)
def test_the_models_describe_the_views(db, view, model):
    db.replay("sub-agents", "streamed-thinking-and-image", "content-switched-off")
    rows = db.rows(f"FROM {view}")
    assert [model.from_row(row).conversation_id for row in rows] == [row["conversation_id"] for row in rows]
    # These are for filters and lists, and no record holds them.
    only_in_sql = ("_preview", "_bytes", "resource")
    assert {name for name in rows[0] if not name.endswith(only_in_sql)} == set(model.model_fields)


def test_a_migration_applies_entirely_or_not_at_all():
    with closing(duckdb.connect()) as connection:
        format.upgrade(connection, create_derived_tables())
        good = (*format.MIGRATIONS, "CREATE TABLE facts.extra (n INTEGER)")
        with pytest.raises(duckdb.Error):
            format.upgrade(connection, create_derived_tables(), (*good, "ALTER TABLE nowhere ADD COLUMN n INTEGER"))
        assert format.format_version(connection) == len(format.MIGRATIONS)
        format.upgrade(connection, create_derived_tables(), good)
        assert format.format_version(connection, good) == len(good)


def test_traces_that_were_put_off_are_derived_in_bulk_with_no_query(db):
    for start in range(0, 300, 30):
        db.send([span for number in range(start, start + 30) for span in turn(f"t{number}", number, [], "Hi", "Hello")])
    derived = db.store.run(lambda tables: tables.select("SELECT count(*) FROM derived.segments"))
    assert (derived, db.value("SELECT count(*) FROM turns")) == ([(250,)], 300)


@pytest.mark.parametrize("result", ['é🙂 "quoted"\n\x00\x01 ' * 9, {"rows": ["京都" * 40, 1.5, None]}])
def test_a_long_result_is_stored_once_and_read_whole(db, result):
    calls = [{"type": "tool_call", "id": name, "name": name, "arguments": {"q": 1}} for name in ("one", "two")]
    results = [
        {"type": "tool_call_response", "id": "one", "response": "🙂 first " * 9},
        {"type": "tool_call_response", "id": "two", "response": result},
    ]
    trace = Trace()
    trace.agent("agent")
    trace.chat("ask", "agent", (1, 2), [user("Go")], assistant(*calls))
    trace.tool("two", "agent", (3, 4), result=json.dumps(result), more={"gen_ai.tool.call.id": "two"})
    trace.chat("tell", "agent", (5, 6), [user("Go"), assistant(*calls), said("tool", *results)], assistant("Done"))
    db.send(trace.spans)
    assert json.loads(db.value("SELECT parts FROM messages WHERE role = 'tool'")) == results
    assert db.value("SELECT result FROM tool_calls") == as_text(result)
    assert db.value("SELECT max(tool_requests) FROM messages") == 'one({"q":1})\ntwo({"q":1})'
    assert db.value("SELECT count(result) FROM derived.steps") == 0
    assert db.value("SELECT count(*) FROM derived.bodies WHERE parts LIKE '%first%'") == 0
