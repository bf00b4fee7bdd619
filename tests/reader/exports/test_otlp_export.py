from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, pairs, span_id, trace_id, turn, user
from tests.support.recordings import RECORDINGS, batches
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.records import Batch
from turnscope_reader.exports.otlp import otlp_lines

CONVERSATION_VIEWS = ("conversations", "turns", "messages", "agent_runs", "llm_calls", "tool_calls", "contexts")


@pytest.fixture
def copy(tmp_path):
    with closing(Database(tmp_path / "copy.duckdb")) as database:
        yield database


def conversation_as_otlp(reader, conversation_id):
    return b"".join(otlp_lines(reader, [conversation_id]))


def load(database, exported):
    database.store.add(Batch.joined(map(decode_json, exported.splitlines())))


def rows_of(database, conversation_id):
    return {
        view: sorted(database.rows(f"FROM {view} WHERE conversation_id = ?", conversation_id), key=repr)
        for view in CONVERSATION_VIEWS
    }


@pytest.mark.slow
def test_every_recording_imports_back_to_the_same_views(db, copy):
    db.store.add(Batch.joined(batch for name in RECORDINGS for batch in batches(name)))
    load(copy, b"".join(otlp_lines(db.reader, db.column("SELECT conversation_id FROM conversations"))))
    for view in CONVERSATION_VIEWS:
        assert sorted(copy.rows(f"FROM {view}"), key=repr) == sorted(db.rows(f"FROM {view}"), key=repr), view


def test_every_field_and_kind_of_value_survives(db, copy):
    odd = {"bytes": b"\0\xff", "nan": float("nan"), "whole": 1.0, "big": -(2**63), "none": None, "no": False, "": ""}
    odd |= {"nested": {"list": [1, "\x1b\x9b", {}, []]}, "lookalike": {"bytesValue": "not base64"}}
    trace = Trace()
    span = trace.agent("agent", conversation="c", more=odd, error="broke")
    span.kind, span.flags, span.trace_state, span.dropped_links_count = 3, 257, "a=b", 2
    span.events.add(name="event", time_unix_nano=2**63 + 1, attributes=pairs(odd), dropped_attributes_count=1)
    span.links.add(trace_id=trace_id("other"), span_id=span_id("other"), attributes=pairs(odd), flags=1)
    db.send(trace.spans)
    db.send_logs([trace.log("agent", body=body, attributes=odd) for body in (odd, "text", 0, None)])
    db.send_logs([trace.log("agent", body=body, event_name="later") for body in ("b", "a")])
    load(copy, conversation_as_otlp(db.reader, "c"))
    assert copy.views() == db.views()


def test_a_fork_comes_with_the_turns_that_it_inherited(db, copy):
    db.replay("forks")
    fork = db.value("SELECT max(conversation_id) FROM conversations WHERE forked_from IS NOT NULL")
    load(copy, conversation_as_otlp(db.reader, fork))
    assert rows_of(copy, fork) == rows_of(db, fork)
    assert copy.value("SELECT count(*) FROM turns") < db.value("SELECT count(*) FROM turns")


def test_a_large_trace_takes_several_lines_and_a_small_share_of_a_database_is_read_alone(db, copy):
    trace = Trace()
    trace.agent("agent", conversation="large")
    for number in range(5):
        trace.tool(f"tool {number}", "agent", result=str(number) * 1_200_000)
    db.send([*trace.spans, *(span for at in range(9) for span in turn(f"other {at}", at, [], f"Hi {at}", "Hello"))])
    load(copy, exported := conversation_as_otlp(db.reader, "large"))
    assert max(map(len, exported.splitlines())) < 4_000_000
    assert rows_of(copy, "large") == rows_of(db, "large") and copy.value("SELECT count(*) FROM spans") == 6


def test_another_conversation_in_the_same_trace_stays_behind(db, copy):
    trace = Trace()
    trace.span("request", at=(0, 20))
    for name in ("mine", "theirs"):
        trace.agent(name, "request", conversation=name)
        trace.chat(f"{name} chat", name, given=[user(f"{name} prompt")], reply=assistant(f"{name} answer"))
        trace.span(f"{name} http", f"{name} chat")
    db.send(trace.spans)
    db.send_logs([trace.log(f"{name} http", body=name) for name in ("theirs", "mine")])
    exported = conversation_as_otlp(db.reader, "mine")
    assert b"theirs" not in exported
    load(copy, exported)
    assert rows_of(copy, "mine") == rows_of(db, "mine")
    assert (copy.value("SELECT count(*) FROM spans"), copy.column("SELECT body FROM logs")) == (4, ['"mine"'])
