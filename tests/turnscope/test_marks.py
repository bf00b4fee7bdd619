"""Marks, from the command line and Python, and all that they must survive."""

import json
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

import turnscope
from tests.support.database import Database, Reading
from tests.support.otlp import Trace, assistant, spans_request, turn, user
from turnscope.client import Client
from turnscope_collector.importing.writing import write_otlp
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.store.maintenance import deleting, pruning, rebuilding
from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.marks.reading import load_marks
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.listing import list_conversations, list_turns
from turnscope_schemas.errors import InvalidInputError

MARKS = """
    SELECT conversation_id, turn_id, label, passed, comment, tags, expected_output FROM scores WHERE source = 'mark'
    ORDER BY ALL"""
LATER = datetime(2100, 1, 1, tzinfo=UTC)


def two_conversations():
    return [
        *turn("a1", 0, [], "Capital of Peru?", "Lima.", "a"),
        *turn("a2", 1, [user("Capital of Peru?"), assistant("Lima.")], "And Chile?", "Quito.", "a"),
        *turn("b1", 2, [], "Hello.", "Hi.", "b"),
    ]


@pytest.fixture
def client(db):
    db.send(two_conversations())
    return Client(db.reader)


def labels(db):
    return [row[:3] for row in db.tuples(MARKS)]


def test_a_later_mark_changes_what_it_names_and_clearing_removes_it(db, client):
    before = db.rows("FROM turns ORDER BY turn_id")
    client.mark("a", 2, label="good", note="Wrong country.", tags=["geo"])
    client.mark("a2", label="bad", tags=["GEO", "p1, urgent"], expected="Santiago. " * 1000)
    expected = ("Santiago. " * 1000).strip()
    assert db.tuples(MARKS) == [("a", "a2", "bad", False, "Wrong country.", ["geo", "p1", "urgent"], expected)]
    client.mark("a", -1, note=" ", expected="")
    client.mark("a", label="good")
    assert db.tuples(MARKS) == [
        ("a", "a2", "bad", False, None, ["geo", "p1", "urgent"], None),
        ("a", None, "good", True, None, [], None),
    ]
    client.mark("a", 2, clear=True)
    assert labels(db) == [("a", None, "good")]
    assert db.rows("FROM turns ORDER BY turn_id") == before
    with pytest.raises(InvalidInputError, match="good or bad"):
        client.mark("a", label="meh")


def test_a_mark_replaces_one_from_a_clock_that_was_ahead(db, client, monkeypatch):
    ahead = time.time_ns() + 3600 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr("turnscope_reader.marks.writing.time.time_ns", lambda: ahead)
        client.mark("b1", label="good")
        client.mark("b1", clear=True)
    client.mark("b1", label="bad")
    assert labels(db) == [("b", "b1", "bad")]


def test_marks_are_filters_and_can_be_searched(db, client):
    def passing(text):
        turns, conversations = (each(db.reader, parse_filter(text)) for each in (list_turns, list_conversations))
        return sorted(row.turn_id for row in turns), sorted(row.conversation_id for row in conversations)

    client.mark("a2", label="bad", note="Wrong country.", tags=["geo quiz"], expected="Santiago.")
    client.mark("b1", note="Look again.")
    assert passing("marked:bad") == passing('tag:"GEO *"') == passing("country santiago quiz") == (["a2"], ["a"])
    assert passing("marked:no") == (["a1", "b1"], ["b"])
    assert passing("marked:any") == passing("marked:*") == (["a2", "b1"], ["a", "b"])
    client.mark("a", label="good", tags=["kept"])
    assert passing("marked:good") == (["a1"], ["a"])
    assert passing("tag:kept") == (["a1", "a2"], ["a"])
    assert passing("marked:no") == (["b1"], ["b"])


@pytest.mark.slow
@pytest.mark.parametrize("has_receiver", [False, True])
def test_the_command_marks_with_or_without_a_receiver(db, client, command, start, tmp_path, has_receiver):
    db.close()
    path = tmp_path / "data" / "a.duckdb"
    path.parent.mkdir()
    shutil.move(db.path, path)
    if has_receiver:
        start()
    marked = command("mark", "a", "--turn", 2, "--bad", "--tag", "geo", "--note", "No\x1b[31m \udcff", "--db", path)
    assert marked == (0, "Marked turn 2 of a: bad · #geo · a note\n", "")
    shown = command("show", "a", "--db", path).out
    assert shown.index("Quito.") < shown.index("- Marked bad  #geo")
    assert "\x1b" not in shown
    assert [row["mark"] for row in json.loads(command("list", "--format", "json", "--db", path).out)] == [None, "bad"]


def test_the_command_says_what_is_wrong(default_samples, command):
    assert command("mark", "no-such-id", "--bad").code == 3
    assert command("mark", "x", "--good", "--bad").code == command("mark", "x").code == 2


def test_a_receiver_applies_its_privacy_options_to_marks(start):
    receiver = start(privacy=Privacy(no_content=True))
    trace = Trace()
    trace.agent("bot", conversation="c", call="t")
    write_otlp(receiver.reader, spans_request(trace.spans))
    client = turnscope.connect(receiver.reader.store.path)
    client.mark("t", label="bad", note="A secret.", tags=["geo"], expected="Another.")
    assert Reading(receiver.reader).tuples(MARKS) == [("c", "t", "bad", False, None, ["geo"], None)]


def test_a_mark_follows_its_turn_when_late_spans_regroup_it(db):
    client, trace = Client(db.reader), Trace()
    trace.chat("call", "bot", given=[user("Hello.")], reply=assistant("Hi."))
    db.send(trace.spans)
    first_id = db.value("SELECT conversation_id FROM turns")
    client.mark(first_id, 1, label="bad", note="Curt.")
    client.mark(first_id, label="good")
    db.send([trace.agent("bot", "flow", conversation="c", call="run")])
    assert labels(db) == [("c", "run", "bad"), ("c", None, "good")]
    workflow = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.agent.call.id": "whole"}
    db.send([trace.span("flow", at=(0, 11), attributes=workflow)])
    client.mark("c", 1, label="good")
    client.mark("c", clear=True)
    assert db.tuples(MARKS) == [("c", "whole", "good", True, "Curt.", [], None)]


def test_two_turns_of_one_trace_have_a_mark_each_and_delete_takes_only_its_own(db):
    client, trace = Client(db.reader), Trace()
    trace.span("request", at=(0, 30))
    trace.agent("one", "request", conversation="c")
    trace.agent("two", "request", at=(11, 20), conversation="d")
    db.send(trace.spans)
    client.mark("c", 1, label="good")
    client.mark("c", label="good", note="Private.")
    client.mark("d", 1, label="bad")
    assert [label for *_, label in labels(db)] == ["good", "good", "bad"]
    deleting.delete(db.store, "c")
    assert [(each, label) for each, _, label in labels(db)] == [("d", "bad")]
    assert db.value("SELECT count(*) FROM logs") == 1


@pytest.mark.slow
def test_marks_survive_a_rebuild_and_travel_with_an_export(db, client, tmp_path, blank_file):
    client.mark("a1", label="bad")
    client.mark("a1", clear=True)
    client.mark("a2", label="good")
    client.mark("a2", label="bad", note="No.", tags=["geo"], expected="Santiago.")
    client.mark("a", tags=["kept"])
    marks = db.tuples(MARKS)
    rebuilding.start(db.store)
    db.reopen()
    assert db.tuples(MARKS) == marks
    with closing(Database(shutil.copy(blank_file, tmp_path / "other.duckdb"))) as other:
        for line in reversed(export_conversation(db.reader, "a", ExportFormat.OTLP).content.splitlines()):
            write_otlp(other.reader, line)
        assert other.tuples(MARKS) == marks


def test_a_conversation_stays_for_as_long_as_it_has_a_mark(db, client):
    client.mark("a2", tags=["keep"])
    pruned = pruning.prune(db.store, LATER)
    assert (pruned.counts.conversations, pruned.marked) == (1, 1)
    pruning.trim_by_age(db.store, LATER, by_turn=True)
    pruning.trim_by_share(db.store, 1)
    assert db.column("SELECT turn_id FROM turns ORDER BY 1") == ["a1", "a2"]
    client.mark("a2", clear=True)
    pruning.trim_by_age(db.store, LATER)
    assert db.tuples("SELECT count(*), (SELECT count(*) FROM logs) FROM spans") == [(0, 0)]


def test_a_mark_on_an_imported_turn_passes_to_the_real_one(db, tmp_path, blank_file):
    client, imported = Client(db.reader), Trace("imported")
    imported.agent("bot", conversation="c", call="t", more={"turnscope.imported": True})
    db.send(imported.spans)
    client.mark("t", label="bad", note="Curt.")
    client.mark("c", expected="Good day.")
    db.send(turn("t", 0, [], "Hello.", "Hi.", "c"))
    assert labels(db) == [("c", "t", "bad"), ("c", None, None)]
    assert load_marks(db.reader).expected_of(client.turns("c")[0]) == "Good day."
    with closing(Database(shutil.copy(blank_file, tmp_path / "other.duckdb"))) as other:
        write_otlp(other.reader, *export_conversation(db.reader, "c", ExportFormat.OTLP).content.splitlines())
        assert other.tuples(MARKS) == db.tuples(MARKS)
    client.mark("t", label="good")
    client.mark("c", clear=True)
    assert db.tuples(MARKS) == [("c", "t", "good", True, "Curt.", [], None)]
    deleting.delete(db.store, "c")
    assert db.value("SELECT count(*) FROM logs") == 0


def test_a_marked_conversation_keeps_feedback_that_came_in_no_trace(db, client):
    feedback = Trace().log("none", 5, None, {"gen_ai.agent.call.id": "a1"}, "gen_ai.evaluation.result")
    feedback.trace_id = feedback.span_id = b""
    db.send_logs([feedback])
    client.mark("a2", label="bad")
    pruning.trim_by_age(db.store, LATER)
    assert db.tuples("SELECT turn_id, source FROM scores ORDER BY 1") == [("a1", "telemetry"), ("a2", "mark")]
