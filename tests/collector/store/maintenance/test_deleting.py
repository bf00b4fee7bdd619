import base64
import random
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from tests.support.database import Database
from tests.support.file_search import filled_tables, outbox, tables_holding, turn_on_outbox
from tests.support.otlp import Trace, assistant, nanoseconds, trace_id, turn, user
from turnscope_collector.store.ingest.deriver import Deriver
from turnscope_collector.store.maintenance.backup import back_up, purge, snapshot
from turnscope_collector.store.maintenance.deleting import delete
from turnscope_collector.store.maintenance.pruning import prune
from turnscope_collector.store.maintenance.runner import TaskRunner
from turnscope_collector.store.maintenance.tasks import Counts, Delete
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store

SECRET = "xyzzy " * 40


@pytest.fixture
def untouched(tmp_path):
    """For what the database would be if the deleted conversation had never been sent."""
    with closing(Database(tmp_path / "untouched.duckdb")) as database:
        yield database


def test_text_that_only_it_used_is_in_no_table_and_its_fork_still_reads(db, untouched):
    history = [user("Where to? " * 20), assistant("Lisbon " * 20)]
    fork = turn("fork", 20, history, "And then?", "Porto", "forked")
    db.send(turn("first", 0, [], "Where to? " * 20, "Lisbon " * 20, "it's gone") + fork)
    db.send(turn("second", 10, history, SECRET, "xyzzy", "it's gone"))
    db.send_logs([Trace("second").log("second chat", body=SECRET + "logged")])
    assert db.value("SELECT forked_from FROM conversations WHERE conversation_id = 'forked'") == "it's gone"
    assert {"facts.contents", "derived.bodies"} <= set(tables_holding(db, "xyzzy"))

    assert delete(db.store, "it's gone") == Counts(conversations=1, turns=2, spans=4, logs=1)

    assert tables_holding(db, "xyzzy") == tables_holding(db, "s gone") == []
    assert db.column("SELECT text FROM contexts ORDER BY position") == ["Where to? " * 20, "Lisbon " * 20, "And then?"]
    untouched.send(fork)
    assert db.views() == untouched.views()


@pytest.mark.slow
@pytest.mark.parametrize("root_has_arrived", [True, False])
def test_the_rest_of_a_shared_trace_stays(db, untouched, root_has_arrived):
    going, staying = Trace(), Trace()
    for trace, name, words in ((going, "a", SECRET), (staying, "b", "Hello")):
        trace.span(f"request {name}", "batch", attributes={"http.request.body": words})
        trace.span(f"query {name}", f"request {name}", attributes={"db.query.text": words})
        trace.agent(name, f"request {name}", conversation=name)
        trace.chat(f"chat {name}", name, given=[user(words)], reply=assistant("Yes"))
        trace.span(f"POST {name}", f"chat {name}", attributes={"body": words})
    staying.span("audit", "batch")
    if root_has_arrived:
        staying.span("batch")
    for database, spans in ((db, going.spans + staying.spans), (untouched, staying.spans)):
        database.send(spans)
        database.send_logs([staying.log("POST b", body="kept")])
    db.send_logs([going.log("POST a", body=SECRET)])

    assert delete(db.store, "a") == Counts(1, 1, 5, 1)

    assert tables_holding(db, "xyzzy") == []
    assert db.views() == untouched.views()


def test_spans_and_logs_that_name_the_conversation_outside_any_turn_go_too(db):
    label = {"gen_ai.conversation.id": "gone", "text": SECRET}
    trace = Trace("moderation")
    trace.span("theirs", "batch", attributes=label)
    trace.span("another's", "batch", attributes={"gen_ai.conversation.id": "gone too far"})
    logs = [trace.log("", attributes=label), trace.log("", body="kept")]
    for log in logs:
        log.trace_id = log.span_id = b""
    db.send([*trace.spans, Trace("alone").span("alone", attributes=label), *turn("turn", 0, [], "Hi", "Yes", "gone")])
    db.send_logs(logs)
    delete(db.store, "gone")
    assert tables_holding(db, "xyzzy") == []
    assert (db.column("SELECT name FROM spans"), db.column("SELECT body FROM logs")) == (["another's"], ['"kept"'])


@pytest.mark.slow
def test_deleting_every_recorded_conversation_empties_every_table(db):
    db.replay("forks", "sub-agents", "weave-under-parent-trace", "otel-openai-v2-logs", "tool-approval")
    for conversation_id in db.column("SELECT conversation_id FROM conversations ORDER BY started_at"):
        delete(db.store, conversation_id)
    assert filled_tables(db) == []


def test_a_deleted_conversation_can_be_sent_again(db):
    spans = turn("turn", 0, [], SECRET, "Yes", "back")
    db.send(spans)
    before = db.views()
    delete(db.store, "back")
    db.send(spans)
    assert db.views() == before


def test_a_deletion_reaches_the_copies_that_were_shipped(db):
    db.send(turn("turn", 0, [], "Hi", "Yes", "gone"))
    turn_on_outbox(db)
    forgotten = []
    task_runner = TaskRunner(db.store, delete_shipped=forgotten.append)
    assert task_runner.perform(Delete("gone", dry_run=True)) == Counts(1, 1, 2)
    assert (forgotten, outbox(db)) == ([], set())
    task_runner.perform(Delete("gone"))
    assert (forgotten, outbox(db)) == (["gone"], {trace_id("turn").hex()})


def test_labelled_records_go_from_a_shared_trace_and_from_one_without_spans(db):
    label = {"gen_ai.conversation.id": "going"}
    trace = Trace()
    trace.span("batch")
    trace.agent("one", "batch", conversation="going")
    trace.agent("two", "batch", conversation="staying")
    trace.span("moderation", "batch", attributes={**label, "input": SECRET})
    db.send(trace.spans)
    db.send_logs([Trace("never sent").log("span", body=SECRET, attributes=label)])
    delete(db.store, "going")
    assert tables_holding(db, "xyzzy") == []
    assert db.column("SELECT name FROM spans ORDER BY name") == ["batch", "invoke_agent two"]


def traceless_log(body, attributes):
    log = Trace().log("", body=body, attributes=attributes)
    log.trace_id = log.span_id = b""
    return log


def test_log_records_go_under_any_name_that_a_dialect_gives_the_id(db):
    long_id = "é\"'" * 60
    db.send(turn("turn", 0, [], "Hi", "Yes", "7"))
    going = [
        {"session.id": "7"},
        {"session.id": 7},
        {**{f"a.long.list.{number}": number for number in range(500)}, "session.id": "7"},
        {"gcp.vertex.agent.session_id": "7"},
        {"traceloop.association.properties.thread_id": "7"},
        {"ai.telemetry.metadata.sessionId": "7"},
        {"metadata": '{"thread_id": "7"}'},
    ]
    staying = [{"attempt": "7"}, {"session.id": "77"}, {"session.id": "7", "gen_ai.conversation.id": "another"}]
    db.send_logs([traceless_log(SECRET, each) for each in [*going, {"session.id": long_id}]])
    db.send_logs([traceless_log("kept", each) for each in [*staying, {"session.id": long_id + "2"}]])
    assert delete(db.store, "7") == Counts(1, 1, 2, len(going))
    assert delete(db.store, long_id) == Counts(logs=1)
    assert tables_holding(db, "xyzzy") == []
    assert db.column("SELECT body FROM logs") == ['"kept"'] * 4


def test_log_records_go_by_the_attribute_that_the_user_chose(tmp_path):
    Store(tmp_path / "chosen.duckdb", Rules(conversation_attribute="ticket")).close()
    with closing(Database(tmp_path / "chosen.duckdb")) as db:
        db.send_logs([traceless_log(SECRET, {"ticket": "T-1"}), traceless_log("kept", {"ticket": "T-2"})])
        delete(db.store, "T-1")
        assert db.column("SELECT body FROM logs") == ['"kept"']


def test_the_pieces_of_long_values_go_unless_another_conversation_has_them(db, untouched):
    shared, own = (base64.b64encode(random.Random(seed).randbytes(9000)).decode() for seed in (1, 2))
    staying = turn("staying", 10, [], f"Look: {shared}", "Yes", "staying")
    db.send(turn("going", 0, [], f"{SECRET * 30} {shared} {own}", SECRET * 40, "going") + staying)
    assert "facts.pieces" in tables_holding(db, own[:50])
    delete(db.store, "going")
    assert tables_holding(db, "xyzzy") == tables_holding(db, own[:50]) == []
    untouched.send(staying)
    assert db.views() == untouched.views()


def two_conversations_in_one_trace(at=0):
    trace = Trace(f"at {at}")
    for name, words in (("going", SECRET), ("staying", "Hello")):
        trace.agent(name, "batch", (at, at + 1), name)
        trace.chat(f"chat {name}", name, (at, at + 1), given=[user(words)], reply=assistant("Yes"))
    return trace.spans


def test_a_conversation_goes_from_a_trace_that_has_no_derived_rows(db):
    db.send(two_conversations_in_one_trace() + turn("own", 5, [], SECRET, "Yes", "going"))
    db.store.catch_up()
    db.store.change(lambda ingest: ingest.state.derived.remove([1, 2]))
    assert delete(db.store, "going") == Counts(spans=4)
    assert tables_holding(db, "xyzzy") == []
    assert db.column("SELECT user_text FROM turns") == ["Hello"]


def test_delete_prune_and_backup_work_while_nothing_can_be_derived(db, monkeypatch, tmp_path):
    spans = two_conversations_in_one_trace(100)
    db.send(spans[:2] + turn("old", 0, [], "Long ago", "Yes", "old"))
    db.store.catch_up()
    db.send(spans[2:])

    def fail(*_):
        raise duckdb.IOException("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Deriver, "_read", fail)
        assert delete(db.store, "going") == Counts(1, 1, 2)
        assert prune(db.store, datetime.fromtimestamp(nanoseconds(50) / 1e9, UTC)).counts == Counts(1, 1, 2)
        back_up(tmp_path / "copy.duckdb", lambda folder: snapshot(db.store, folder))
    with closing(Database(tmp_path / "copy.duckdb")) as copy:
        assert tables_holding(copy, "xyzzy") == []
        assert copy.column("SELECT user_text FROM turns") == db.column("SELECT user_text FROM turns") == ["Hello"]


def test_purge_removes_what_killed_processes_left_beside_the_file(tmp_path):
    path = tmp_path / "a[1].duckdb"
    Database(path).close()
    spilled = [f"{path}{copy}.tmp/duckdb_temp_storage_DEFAULT-0.tmp" for copy in ("", ".upgraded", ".format-1")]
    for name in (*spilled, f"{path}.turnscope-abc/fresh"):
        Path(name).parent.mkdir()
        Path(name).write_text(SECRET)
    purge(path)
    assert list(tmp_path.iterdir()) == [path]
