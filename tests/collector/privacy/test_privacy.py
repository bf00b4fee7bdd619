import json
import pickle
import re
from contextlib import closing
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, pairs, spans_request, turn, user
from tests.support.recordings import all_apart
from turnscope.cli import options
from turnscope_collector.decode.protobuf import decode_protobuf, protobuf_pieces
from turnscope_collector.privacy.credentials import SECRETS
from turnscope_collector.privacy.masking import MASK, Masker
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import InvalidInputError

SECRET = 'pa55/wörd"🔑'


def masked(text, *patterns):
    return Masker([re.compile(each) for each in patterns]).masked(text)


def everything_in(db):
    tables = db.column("SELECT schema_name || '.' || table_name FROM duckdb_tables()")
    return repr([db.rows(f"FROM {table}") for table in tables]) + repr(db.views())


def send_everywhere(db, text, names=""):
    """Puts `text` in each place where OTLP can hold a value, and `names` where it holds a name or a key."""
    anywhere = {"app.note": text, "app.list": [[text]], "app.map": {"a": text}, "app.raw": text.encode(), names: "x"}
    trace = Trace()
    trace.agent("agent", conversation="c", more=anywhere, error=text)
    chat = trace.chat("chat", "agent", given=[user(text)], reply=assistant(text), tokens=(7, 3))
    chat.name += names
    chat.trace_state = text
    chat.events.add(name=f"event{names}", attributes=pairs(anywhere))
    chat.links.add(trace_id=chat.trace_id, span_id=chat.span_id, trace_state=text, attributes=pairs(anywhere))
    trace.tool("tool", "agent", arguments={"query": json.dumps([text])}, result=text)
    request = ExportTraceServiceRequest.FromString(spans_request(trace.spans, scope=f"scope{names}"))
    request.resource_spans[0].resource.attributes.extend(pairs(anywhere))
    request.resource_spans[0].scope_spans[0].scope.attributes.extend(pairs(anywhere))
    db.store.add(decode_protobuf(request.SerializeToString(), "traces"))
    db.send_logs([trace.log("chat", body={"content": text}, attributes=anywhere, event_name=names)])


def test_redaction_reaches_every_string_in_facts_and_derived_rows(db):
    db.store.rules = Privacy([re.escape(SECRET)]).added_to(db.store.rules)
    send_everywhere(db, f"use {SECRET} now", SECRET)
    assert "pa55" not in everything_in(db)
    assert db.tuples("SELECT user_text, input_tokens FROM turns") == [(f"use {MASK} now", 7)]
    assert (
        db.value("SELECT decode(from_base64(attributes->>'$.\"app.raw\".bytesValue')) FROM logs") == f"use {MASK} now"
    )


def test_a_request_that_goes_to_a_worker_is_redacted_too(db):
    db.store.rules = Privacy(["hunter2"]).added_to(db.store.rules)
    body = spans_request(turn("t", 0, [], "hunter2", "Hello"))
    db.store.receive(partial(protobuf_pieces, body, "traces"), size=2**20)
    assert db.value("SELECT user_text FROM turns") == MASK


@settings(max_examples=200)
@given(st.text(), st.text(), st.lists(st.tuples(st.booleans(), st.sampled_from([", ", ","])), max_size=4))
def test_text_is_masked_however_often_it_was_escaped_and_stays_valid_json(before, after, layers):
    text = f"say {before} {SECRET} {after}"
    for is_ascii, comma in layers:
        text = json.dumps([{"n": 1.5, "text": text}, None], ensure_ascii=is_ascii, separators=(comma, ":"))
    result = masked(text, re.escape(SECRET))
    for _ in layers:
        [found, _] = json.loads(result)
        result = found["text"]
        assert found["n"] == 1.5
    assert "pa55" not in result
    assert MASK in result


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"key=\S+", '[{"a":"key=1"},{"b":"c"}]', '[{"a":"[REDACTED]"},{"b":"c"}]'),
        (r"\bcard\b", r'{"a": "my\ncard"}', r'{"a": "my\n[REDACTED]"}'),
        (r"^\d{16}$", '{"a": 4111111111111111, "b": 2}', '{"a": "[REDACTED]", "b": 2}'),
        (r'"pin": *"\w+"', '{"pin": "abc", "b": "c"}', '{"pin": "[REDACTED]", "b": "c"}'),
        ("你好", r'[{"cut": "\u4f60\u597d, wor', '[{"cut": "[REDACTED], wor'),
        ("你好", r'It said {"a": "\u4f60\u597d"}.', 'It said {"a": "[REDACTED]"}.'),
        ("two", '[INFO] one "two', '[INFO] one "[REDACTED]'),
        ("two", r'{"a": NaN, "b": "\ud83e two"}', '{"a": NaN, "b": "\ufffd [REDACTED]"}'),
        ("x*", "abc", "abc"),
        ("[A-Z]{3}", r"a\nABC", r"a\n[REDACTED]"),
        ("absent", r'[ {"a" :"\u00e9\/", "b":1.0} ]', r'[ {"a" :"\u00e9\/", "b":1.0} ]'),
    ],
)
def test_only_the_match_changes(pattern, text, expected):
    assert masked(text, pattern) == expected


@pytest.mark.parametrize("pattern", [r'"password": *"[^"]*"', r'"password": "[^"]*"', r'"password":"[^"]*"'])
def test_a_pattern_for_a_pair_finds_it_however_the_pair_was_sent(pattern):
    pair = {"password": "hunter2 and sk-1", "user": "ann"}
    as_sent = {
        **pair,
        "db.password": "hunter2" * 1000,
        "map": {"list": [pair]},
        "spaced": json.dumps(pair),
        "compact": json.dumps(pair, separators=(",", ":")),
    }
    trace = Trace()
    trace.agent("agent", more=as_sent).events.add(name="event", attributes=pairs(as_sent))
    batch = Privacy([pattern, r"sk-\d"]).scrub()(decode_protobuf(spans_request(trace.spans), "traces"))
    assert "hunter2" not in repr(batch)
    assert batch.spans[0].attributes["map"] == {"list": [{"password": MASK, "user": "ann"}]}


def test_a_pair_with_a_number_is_masked_and_a_pattern_for_part_of_a_value_leaves_the_rest():
    trace = Trace()
    trace.agent("agent", more={"pin": 1234, "spin": 5, "to": "a@b.c and others"})
    batch = Privacy([r'"pin": *\d+', r"\S+@\S+"]).scrub()(decode_protobuf(spans_request(trace.spans), "traces"))
    assert [batch.spans[0].attributes[key] for key in ("pin", "spin", "to")] == [MASK, 5, f"{MASK} and others"]


def test_overlapping_patterns_leave_nothing_of_either():
    assert masked("a abcdef z", "abcd", "cdef") == f"a {MASK} z"


@pytest.mark.parametrize(
    "secret",
    [
        *(prefix + "aB3dE6gH9" * 5 for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "AIza", "ghp_", "xoxb-", "hf_")),
        "AKIA" + "A1" * 8,
        "Bearer " + "aB3" * 10,
        ".".join(["eyJ" + "aB3" * 5] * 3),
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_the_ready_made_patterns_know_common_credentials(secret):
    assert json.loads(Masker(SECRETS).masked(json.dumps({"a": f"one\n{secret} two"}))) == {"a": f"one\n{MASK} two"}


def test_the_ready_made_patterns_leave_ordinary_text_alone():
    text = "A risk-assessment-framework-for-everyone, by the bearer of news, at http://host:80/a@b"
    assert Masker(SECRETS).masked(text) == text
    assert Masker(SECRETS).masked("postgres://me:pw@db/x") == f"postgres://{MASK}@db/x"


def test_a_broken_pattern_is_named_by_its_place_and_not_repeated():
    with pytest.raises(InvalidInputError, match="pattern 2 is not a regular expression") as failure:
        Privacy(["fine", "hunter2("])
    assert "hunter2" not in str(failure.value)


def test_the_variable_holds_a_pattern_on_each_line(monkeypatch):
    monkeypatch.setenv("TURNSCOPE_REDACT", "Jane Doe\r\n\nx+\n")
    assert options.patterns(["Jane", "Doe", "x+"]) == ["Jane Doe", "x+"]
    assert options.patterns(["from a flag"]) == ["from a flag"]


def test_no_content_drops_text_under_keys_that_no_dialect_knows(db):
    db.store.rules = pickle.loads(pickle.dumps(Privacy(no_content=True).added_to(db.store.rules)))
    send_everywhere(db, "private")
    more = {"customer.name": "private", "tool.args.id": "private", "order.id": "a private note", "pin": 7_654_321}
    db.send(turn("t", 0, [], "private", "private", more=more | {"metadata": '{"note": "private"}'}))
    assert not re.search(r"private|cHJpdmF0ZQ|\b7654321", everything_in(db))
    assert db.tuples(
        "SELECT agent_name, status, input_tokens, output_tokens, tool_call_count FROM turns WHERE conversation_id = 'c'"
    ) == [("agent", "error", 7, 3, 1)]


def test_no_content_keeps_the_conversation_attribute_that_the_database_remembers(tmp_path):
    Store(tmp_path / "a.duckdb", Rules(conversation_attribute="app.ticket")).close()
    with closing(Database(tmp_path / "a.duckdb")) as db:
        db.store.rules = Privacy(no_content=True).added_to(db.store.rules)
        db.send(turn("t", 0, [], "Hi", "Hello", more={"app.ticket": "T 1"}))
        assert db.value("SELECT attributes->>'$.\"app.ticket\"' FROM spans WHERE name LIKE 'chat%'") == "T 1"


@pytest.mark.slow
def test_no_content_keeps_the_turns_and_usage_of_every_recorded_producer(db, tmp_path):
    turns = """
        SELECT trace_id, span_id, agent_name, model, status, llm_call_count, input_tokens, output_tokens,
            cache_read_tokens, reasoning_tokens, round(cost_usd, 9)
        FROM turns ORDER BY ALL"""
    with closing(Database(tmp_path / "bare.duckdb")) as bare:
        bare.store.rules = Privacy(no_content=True).added_to(bare.store.rules)
        for each in (db, bare):
            each.store.add(all_apart())
        assert bare.tuples(turns) == db.tuples(turns)
        said = db.column("SELECT DISTINCT text FROM messages WHERE len(text) > 20")
        stored = everything_in(bare)
        assert len(said) > 50
        assert [text for text in said if text[:20] in stored] == []
