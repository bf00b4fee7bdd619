"""Small requests, which are acknowledged from the inbox and derived from cached steps."""

import shutil
import threading
from contextlib import closing
from functools import partial
from itertools import pairwise

import duckdb
import pytest

from tests.support.database import Database, Reading
from tests.support.otlp import Trace, assistant, logs_request, spans_request, turn, user
from tests.support.recordings import batches
from tests.support.sending import one_turn
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.decode.records import Batch
from turnscope_collector.store.derivation import step_cache, stored_facts
from turnscope_collector.store.derivation.staleness import mark_all_stale
from turnscope_collector.store.ingest import inbox, state
from turnscope_collector.store.ingest.facts import Facts
from turnscope_schemas.errors import UnavailableError
from turnscope_schemas.reader import AS_OF, MINOR_REVISION


@pytest.fixture(autouse=True)
def patient_inbox(monkeypatch):
    monkeypatch.setattr(inbox, "_LONGEST_WAIT_SECONDS", 600)


def accept(db, body, signal="traces"):
    db.store.accept(partial(protobuf_pieces, body, signal), len(body))


def files_as_a_kill_leaves_them(db, folder):
    for suffix in ("", ".wal"):
        shutil.copy(f"{db.path}{suffix}", folder / f"copy.duckdb{suffix}")
    return folder / "copy.duckdb"


def test_a_reader_finds_what_was_in_the_inbox_when_the_receiver_died(db, tmp_path):
    accept(db, one_turn("waiting"))
    copy = files_as_a_kill_leaves_them(db, tmp_path)
    with duckdb.connect(copy, read_only=True) as raw:
        assert raw.execute("SELECT (SELECT count(*) FROM meta.inbox), count(*) FROM facts.spans").fetchall() == [(1, 0)]
    assert Reading(PathReader(copy)).tuples("SELECT turn_id, user_text FROM turns") == [("waiting", "Hi")]


def test_the_first_copy_of_a_span_stands_whichever_way_each_came(db):
    accept(db, one_turn("small first", "first"))
    accept(db, one_turn("small first", "second"))
    db.send(turn("small first", 0, [], "third", "Hello"))
    db.send(turn("small last", 0, [], "first", "Hello"))
    accept(db, one_turn("small last", "second"))
    assert db.column("SELECT user_text FROM turns") == ["first", "first"]
    assert db.value("SELECT count(*) FROM spans") == 4


def test_equal_log_records_are_distinct_within_a_request_and_a_resend_across_two(db):
    body = logs_request([Trace().log("chat", body="again")] * 2)
    accept(db, body, "logs")
    accept(db, body, "logs")
    assert db.value("SELECT count(*) FROM logs") == 2


@pytest.mark.slow
@pytest.mark.parametrize("cache_bytes", [2**20, 20_000])
def test_turns_that_were_watched_as_they_grew_are_those_of_a_rebuild(db, monkeypatch, cache_bytes):
    monkeypatch.setattr(step_cache, "_MOST_BYTES", cache_bytes)
    monkeypatch.setattr(step_cache, "_MANY_STEPS", 0)
    for whole in (Batch.joined(batches(name)) for name in ("sub-agents", "otel-genai-openai-events")):
        pieces = [Batch(whole.spans[start::3]) for start in range(3)]
        for piece in (*pieces, Batch(logs=whole.logs[::2]), Batch(logs=whole.logs[1::2])):
            db.store.accept(partial(list, [piece]), 0)
            db.store.catch_up()
    watched = db.views()
    db.store.change(lambda ingest: mark_all_stale(ingest.tables))
    assert watched["logs"]
    assert watched == db.views()


def test_a_growing_trace_is_read_back_only_where_it_is_new(db, monkeypatch):
    read, span_of = [], stored_facts.span_of
    monkeypatch.setattr(stored_facts, "span_of", lambda row, *rest: read.append(row.name) or span_of(row, *rest))
    trace = Trace()
    calls = [trace.chat(f"{n}", "run", (n, n + 1), [user("Go")], assistant(f"{n}"), (1, 1)) for n in range(3)]
    accept(db, spans_request(calls[:1]))
    for call in calls[1:]:
        db.send([call])
        db.store.catch_up()
    assert read == ["chat 1", "chat 2"]
    assert db.value("SELECT count(*) FROM llm_calls") == 3


def test_a_query_fails_rather_than_miss_what_cannot_leave_the_inbox(db, monkeypatch):
    def write(*_):
        raise duckdb.IOException("disk full")

    accept(db, one_turn())
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="disk full"):
        patch.setattr(Facts, "write", write)
        db.value("SELECT count(*) FROM spans")
    assert db.value("SELECT count(*) FROM spans") == 2


def test_a_nearly_full_disk_keeps_requests_out_of_the_inbox(db, monkeypatch, tmp_path):
    monkeypatch.setattr(db.store.file, "free_bytes", lambda: 10**6)
    accept(db, one_turn())
    with duckdb.connect(files_as_a_kill_leaves_them(db, tmp_path), read_only=True) as raw:
        assert raw.execute("SELECT count(*) FROM facts.spans").fetchall() == [(2,)]


def test_a_request_that_meets_a_bug_holds_up_no_other_and_is_stored_at_the_next_start(tmp_path, monkeypatch):
    write = Facts.write

    def faulty(self, batches, traces):
        if "invoke_agent bad" in batches[0].spans["name"].to_pylist():
            raise ValueError("a bug")
        return write(self, batches, traces)

    with closing(Database(tmp_path / "a.duckdb")) as db:
        with monkeypatch.context() as patch:
            patch.setattr(Facts, "write", faulty)
            for label in ("bad", "good", "later"):
                accept(db, one_turn(label))
                if label != "bad":
                    db.store.catch_up()
            assert db.column("SELECT turn_id FROM turns ORDER BY 1") == ["good", "later"]
        db.reopen()
        assert db.column("SELECT turn_id FROM turns ORDER BY 1") == ["bad", "good", "later"]


def test_the_inbox_is_emptied_though_nobody_asks(db, monkeypatch):
    monkeypatch.setattr(inbox, "_LONGEST_WAIT_SECONDS", 0.05)
    emptied, forget = threading.Event(), inbox.Inbox.forget
    monkeypatch.setattr(inbox.Inbox, "forget", lambda self: (forget(self), emptied.set()))
    accept(db, one_turn())
    assert emptied.wait(60)


def test_more_steps_of_a_large_trace_are_a_minor_change_and_its_end_is_not(db, monkeypatch):
    monkeypatch.setattr(state, "_SMALL_TRACE_SPANS", 1)
    trace = Trace()
    db.send([trace.tool("first", "run"), trace.tool("second", "run")])
    revisions = [db.store.revision()]
    for span in (trace.tool("third", "run"), Trace("other").tool("its own", "run"), trace.agent("run")):
        accept(db, spans_request([span]))
        revisions.append(db.store.revision())
    majors = [each.partition(MINOR_REVISION)[0] for each in revisions]
    assert len(set(revisions)) == 4
    assert [before == after for before, after in pairwise(majors)] == [True, False, False]


def test_a_query_as_of_a_revision_sees_all_before_it_and_waits_for_nothing_after(db):
    accept(db, one_turn("before"))
    query = f"SELECT count(*) FROM turns{AS_OF}{db.store.revision()}"
    assert db.value(query) == 1
    accept(db, one_turn("after"))
    assert db.value(query) == 1
    assert db.value(f"SELECT count(*) FROM turns{AS_OF}another-0") == 2
