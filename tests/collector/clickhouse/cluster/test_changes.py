"""What is regrouped, resent, split or deleted on a receiver comes out right in ClickHouse."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.collector.clickhouse.cluster.comparing import assert_same_views, reading
from tests.support.assistants import files_of, import_files, telemetry
from tests.support.database import Database
from tests.support.otlp import EPOCH_NS, Trace, assistant, turn, user
from turnscope_collector.clickhouse import maintenance as clickhouse_maintenance
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipping import OutboxWorker, ship_whole
from turnscope_collector.decode.records import Batch
from turnscope_collector.store.maintenance import deleting, pruning
from turnscope_collector.store.maintenance.tasks import Counts
from turnscope_collector.store.outbox import attach
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.listing import list_conversations
from turnscope_reader.queries.lookups import vocabulary

SECRET = "the combination is 7741, " * 20
HISTORY = [user("hi"), assistant("hello")]


@pytest.fixture
def receivers(url, tmp_path):
    with closing(Database(tmp_path / "a.duckdb")) as first, closing(Database(tmp_path / "b.duckdb")) as second:
        for each in (first, second):
            each.store.run(lambda tables: attach(tables, url))
            each.ship = OutboxWorker(each.store, Session(url)).ship_a_batch
        yield first, second


def moment(seconds):
    return datetime.fromtimestamp(EPOCH_NS / 1e9 + seconds, UTC)


def traces_of_the_secret(url):
    query = "SELECT count() FROM {} FINAL WHERE position({}, '7741') > 0"
    tables = {"stored_fragments": "fragment", "stored_bodies": "text", "stored_segments": "prompt"}
    return sum(reading(url).value(query.format(*each)) for each in tables.items())


def shared_trace():
    trace = Trace("shared")
    trace.span("request", at=(0, 30))
    for name, at, prompt in (("gone", 1, SECRET), ("kept", 11, "hi")):
        trace.chat(f"{name} chat", name, (at + 1, at + 2), [user(prompt)], assistant("hello"), (3, 4))
        trace.span(f"{name} query", name, (at + 2, at + 3))
        trace.agent(name, "request", (at, at + 5), conversation=name)
    return trace.spans[1:] + trace.spans[:1]


def test_a_turn_that_is_regrouped_counts_once(url, receivers):
    local, trace = receivers[0], Trace()
    for at in (1, 3):
        trace.chat(f"chat {at}", f"helper {at}", (at, at + 1), [user(f"question {at}")], tokens=(5, 1))
        trace.agent(f"helper {at}", "main", (at, at + 1))
    local.send(trace.spans)
    local.ship()
    assert reading(url).value("SELECT count() FROM turns") == 2
    local.send([trace.agent("main", conversation="c")])
    local.ship()
    assert reading(url).tuples("SELECT conversation_id, turn_count, input_tokens FROM conversations") == [("c", 1, 10)]
    assert_same_views(url, local)


def test_a_coding_assistants_turn_counts_once_as_its_logs_spans_and_file_arrive(url, receivers):
    local, names = receivers[0], ("claude-code/failures", "codex/subagent")
    sent = telemetry(*names)
    for batch in (Batch(logs=sent.logs), Batch(spans=sent.spans)):
        local.store.add(batch)
        local.ship()
        assert reading(url).value("SELECT count() FROM turns") == 5
    import_files(local, files_of(*names, "claude-code/defaults"))
    local.ship()
    assert_same_views(url, local)
    cluster = reading(url).reader
    assert len(list_conversations(cluster, parse_filter("edited:cart.py project:project multiplies"))) == 1
    assert vocabulary(cluster)["edited"] == ["cart.py"]


def test_forks_shared_call_ids_and_resends_are_settled_across_receivers(url, receivers, db):
    resumed = Trace("resumed")
    resumed.chat("more", "again", (3, 4), [*HISTORY, user("go on")], assistant("tab\there\x7f\u2028\\"), (1, 1))
    resumed.agent("again", at=(2, 5), conversation="parent", call="first")
    resent = turn("fork", 10, HISTORY, "and?", "so", "child")
    for local, spans in zip(receivers, [turn("first", 0, [], "hi", "hello", "parent"), resumed.spans], strict=True):
        for each in (local, db):
            each.send(spans + resent)
        local.ship()
    assert_same_views(url, db)
    assert reading(url).value("SELECT forked_from FROM conversations WHERE conversation_id = 'child'") == "parent"


def test_the_parts_of_a_trace_that_was_split_add_up(url, receivers):
    trace = Trace()
    halves = [trace.chat("one", "run", (1, 2), tokens=(5, 1))], [trace.chat("two", "run", (3, 4), tokens=(7, 1))]
    for local, spans in zip(receivers, [halves[0], [*halves[1], trace.agent("run", conversation="c")]], strict=True):
        local.send(spans)
        local.ship()
    assert reading(url).value("SELECT sum(input_tokens) FROM conversations") == 12


def test_turns_without_an_id_are_joined_only_within_a_receiver(url, receivers):
    for local, spans in zip(receivers, [turn("1", 0, [], "hi", "hello"), turn("2", 5, HISTORY, "a", "b")], strict=True):
        local.send(spans)
        local.ship()
    assert reading(url).tuples("SELECT turn_count, input_tokens FROM conversations") == [(1, 10), (1, 10)]


@pytest.mark.parametrize(
    "spans", [shared_trace(), turn("t", 0, HISTORY, SECRET, "hello", "gone")], ids=["shared", "own"]
)
@pytest.mark.parametrize("where", ["receiver", "cluster"])
def test_a_deleted_conversation_leaves_none_of_its_text(url, receivers, spans, where):
    local = receivers[0]
    local.send(spans + turn("other", 50, HISTORY, "more", "yes", "other"))
    local.ship()
    assert traces_of_the_secret(url)
    counts = deleting.delete(local.store, "gone")
    if where == "receiver":
        local.ship()
    else:
        assert clickhouse_maintenance.delete_conversation(url, "gone") == counts
    assert not traces_of_the_secret(url)
    assert_same_views(url, local)


def test_log_records_leave_the_cluster_under_any_name_for_the_id(url, receivers):
    local, trace, long_id = receivers[0], Trace(), "long " * 40
    local.send([trace.agent("run", more={"session.id": "gone"})])
    labels = [{"session.id": "gone"}, {"session.id": long_id}, {"state": "gone"}]
    logs = [
        trace.log("run", body=body, attributes=each)
        for body, each in zip([SECRET, SECRET, "kept"], labels, strict=True)
    ]
    for log in logs:
        log.trace_id = log.span_id = b""
    local.send_logs(logs)
    local.ship()
    for conversation_id, counts in (("gone", Counts(1, 1, 1, 1)), (long_id, Counts(logs=1))):
        assert clickhouse_maintenance.delete_conversation(url, conversation_id) == counts
        assert deleting.delete(local.store, conversation_id) == counts
    assert not traces_of_the_secret(url)
    assert_same_views(url, local)


def test_the_cluster_finds_out_which_attribute_named_a_conversation(url, tmp_path):
    Store(tmp_path / "chosen.duckdb", Rules(conversation_attribute="ticket")).close()
    with closing(Database(tmp_path / "chosen.duckdb")) as local:
        trace = Trace()
        local.send([trace.agent("run", more={"ticket": "T-1"})])
        local.send_logs([Trace("elsewhere").log("span", body=SECRET, attributes={"ticket": "T-1"})])
        ship_whole(local.store, url)
    assert clickhouse_maintenance.delete_conversation(url, "T-1") == Counts(1, 1, 1, 1)


def test_text_that_was_swept_is_sent_again_when_it_is_said_again(url, receivers, db):
    local = receivers[0]
    local.send(turn("1", 0, [], SECRET, "noted", "gone"))
    local.ship()
    clickhouse_maintenance.delete_conversation(url, "gone")
    for each in (local, db):
        each.send(turn("2", 5, [], SECRET, "noted", "new"))
    local.ship()
    assert_same_views(url, db)


def test_pruning_the_cluster_drops_what_pruning_a_file_does(url, receivers):
    local, plain = receivers[0], Trace("plain")
    local.send([*turn("1", 0, [], SECRET, "no", "old"), *turn("2", 0, [], "hi", "hello", "long"), plain.span("job")])
    local.send(turn("3", 100, HISTORY, "still there?", "yes", "long"))
    untraced = [plain.log("job", at, f"line {at}") for at in (1, 99)]
    for log in untraced:
        log.trace_id = log.span_id = b""
    local.send_logs([plain.log("job"), *untraced])
    local.ship()
    assert clickhouse_maintenance.prune(url, moment(50), dry_run=True) == Counts(1, 1, 3, 2)
    assert_same_views(url, local)
    assert clickhouse_maintenance.prune(url, moment(50), dry_run=False) == pruning.prune(local.store, moment(50)).counts
    assert not traces_of_the_secret(url)
    assert_same_views(url, local)


def test_retention_on_a_receiver_spares_the_unshipped_and_the_cluster(url, receivers):
    local = receivers[0]
    local.send(turn("1", 0, [], "hi", "hello", "c"))
    assert pruning.trim_by_age(local.store, moment(50)) == Counts()
    local.ship()
    assert pruning.trim_by_age(local.store, moment(50)).turns == 1
    local.ship()
    local.send([Trace("1").span("late", "1", (60, 61))])
    local.ship()
    assert reading(url).tuples("SELECT count(), (SELECT count() FROM spans) FROM turns") == [(1, 3)]
