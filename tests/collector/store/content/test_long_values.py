import base64
import json
import random
from contextlib import closing

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, pairs, said, user
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.content.long_values import read_long_values, store_long_values
from turnscope_schemas import format
from turnscope_schemas.catalog import VIEWS

IMAGE = base64.b64encode(random.Random(1).randbytes(75_000)).decode()
BLOB = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": IMAGE}


def long(label):
    return "\n".join([f'{label} says "é😀"'] * 900)


CALL = {"type": "tool_call", "id": "c1", "name": "read", "arguments": {"text": long("arguments")}}
MANY = {f"key.{number}": f"value {number}" for number in range(500)}
HISTORY = [
    user(long("prompt"), BLOB),
    assistant({"type": "reasoning", "content": long("reasoning")}, CALL),
    said("tool", {"type": "tool_call_response", "id": "c1", "response": long("result")}),
]


def long_everywhere():
    trace = Trace()
    more = {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": long("instructions")}]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "read", "description": long("tool")}]),
        "gen_ai.request.model": long("model"),
    }
    trace.chat("first", "agent", (1, 2), HISTORY[:1], HISTORY[1], more=more)
    trace.tool("read", "agent", (3, 4), CALL["arguments"], long("result"), {"gen_ai.tool.call.id": "c1"})
    trace.chat("second", "agent", (5, 6), HISTORY, assistant(long("answer")))
    trace.agent("agent", conversation=long("id"), more=MANY, error=long("error"))
    span = trace.span("other", "agent", name=long("name"), attributes={"url": f"data:image/png;base64,{IMAGE}"})
    span.events.add(name="event", attributes=pairs({"text": long("event")}))
    span.trace_state = long("state")
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.extend(pairs({"service.name": "tests", "command": long("resource")}))
    resource.scope_spans.add(spans=trace.spans).scope.name = long("scope")
    log = trace.log("other", body=long("body"), attributes=MANY | {"image": IMAGE}, event_name="\x02[1,1]\x02")
    return request.SerializeToString(), log


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("long") / "long.duckdb")) as database:
        request, log = long_everywhere()
        database.store.add(decode_protobuf(request, "traces"))
        database.send_logs([log])
        yield database


def test_no_column_holds_a_long_value(stored):
    columns = stored.tuples("""
        SELECT schema_name || '.' || table_name, list(column_name) FROM duckdb_columns()
        WHERE data_type = 'VARCHAR' AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL""")
    stored.rows("FROM turns")
    for table, names in columns:
        [longest] = stored.rows(f"SELECT max(strlen(COLUMNS({names}))) FROM {table}")
        assert not {name: size for name, size in longest.items() if size and size > 4000}, table


def test_the_facts_come_back_whole(stored):
    [span] = stored.rows("FROM spans WHERE name LIKE 'name says%'")
    assert (span["name"], span["service_name"]) == (long("name"), "tests")
    assert json.loads(span["attributes"]) == {"url": f"data:image/png;base64,{IMAGE}"}
    assert json.loads(span["events"])[0]["attributes"] == {"text": long("event")}
    assert long("resource") in json.loads(span["resource"]).values()
    assert json.loads(span["scope"])["name"] == long("scope")
    assert long("state") in json.loads(span["details"]).values()
    assert stored.column("SELECT status_message FROM spans WHERE status = 'error'") == [long("error")]
    [log] = stored.rows("FROM logs")
    assert (json.loads(log["body"]), log["event_name"]) == (long("body"), "\x02[1,1]\x02")
    assert json.loads(log["attributes"]) == MANY | {"image": IMAGE}


def test_the_derived_rows_come_back_whole(stored):
    [turn], [call] = stored.rows("FROM turns"), stored.rows("FROM tool_calls")
    assert (turn["user_text"], turn["assistant_text"], turn["error"]) == tuple(map(long, ("prompt", "answer", "error")))
    assert json.loads(turn["attributes"]).items() >= MANY.items()
    assert (json.loads(call["arguments"]), call["result"]) == (CALL["arguments"], long("result"))
    assert stored.value("SELECT last_assistant_text FROM conversations") == long("answer")
    assert stored.value("SELECT error FROM agent_runs") == long("error")
    messages = stored.rows("FROM messages WHERE role <> 'system' ORDER BY position")
    assert [json.loads(message["parts"]) for message in messages[:3]] == [message["parts"] for message in HISTORY]
    assert messages[1]["reasoning"] == long("reasoning")
    [first, _] = stored.rows("FROM llm_calls ORDER BY step_index")
    assert first["system_instructions"] == long("instructions")
    assert json.loads(first["tool_definitions"])[0]["description"] == long("tool")
    assert set(stored.column("SELECT text FROM contexts WHERE role = 'user'")) == {long("prompt")}


def test_an_image_is_stored_once_whatever_wraps_it(stored):
    assert stored.value("SELECT count(*) FROM facts.pieces WHERE contains(piece, ?)", IMAGE[50_000:50_020]) == 1


def test_previews_and_sizes_describe_the_whole_values(stored):
    prompt, *others = messages = stored.rows("FROM messages WHERE role <> 'system' ORDER BY position")
    for message in messages:
        assert message["text_preview"] == (message["text"] and message["text"][:1000])
        assert message["text_bytes"] == (message["text"] and len(message["text"].encode()))
        assert message["parts_bytes"] == len(message["parts"].encode())
    assert all(message["parts_preview"] == message["parts"] for message in others)
    words, image = json.loads(prompt["parts_preview"])
    assert image == BLOB | {"content": None, "omitted_bytes": len(IMAGE)}
    assert words["content"] == long("prompt")[:4000]
    assert stored.tuples("SELECT result_preview, result_bytes FROM tool_calls") == [
        (long("result")[:1000], len(long("result").encode()))
    ]
    assert stored.value("SELECT user_preview FROM turns") == long("prompt")[:1000]


def test_any_duckdb_client_reads_the_same_values(stored):
    expected = stored.views()
    stored.close()
    with duckdb.connect(stored.path, read_only=True) as plain:
        found = {name: sorted(plain.sql(f"FROM {name}").to_arrow_table().to_pylist(), key=repr) for name in VIEWS}
    stored.__init__(stored.path)
    assert found == expected


def test_pieces_go_when_the_last_row_that_refers_to_them_does(db):
    trace = Trace()
    trace.span("first", attributes={"image": IMAGE}, name=long("name"))
    db.send(trace.spans)
    db.send_logs([trace.log("first", event_name=IMAGE)])

    def delete_spans(ingest):
        ingest.tables.execute("DELETE FROM facts.spans; DELETE FROM facts.contents")
        ingest.tables.sweep_pieces()

    db.store.change(delete_spans)
    assert db.value("SELECT sum(strlen(piece)) FROM facts.pieces") == len(IMAGE)
    assert db.value("SELECT event_name FROM logs") == IMAGE


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect() as connection:
        connection.execute("\n".join(format.MIGRATIONS))
        yield connection


stretches = st.builds(
    str.__mul__, st.text("aZ9=\x02\x00é😀 ", max_size=3), st.sampled_from([1, 1333, 3999, 4000, 4001])
)


@settings(max_examples=40)
@given(st.lists(st.none() | st.lists(stretches, max_size=4).map("".join), min_size=1, max_size=4))
def test_splitting_loses_nothing(connection, values):
    rows = pa.table({"value": pa.array(values, pa.large_string())})
    cells = store_long_values(connection, rows, ["value"], with_previews=True)["value"].cast(pa.binary()).to_pylist()
    whole = read_long_values(connection, cells)
    assert [whole.get(cell, cell) for cell in cells] == [None if value is None else value.encode() for value in values]
