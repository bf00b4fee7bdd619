"""Whatever reads a DuckDB file gives the same answer from ClickHouse."""

import dataclasses
import json
import threading
from datetime import UTC, date, datetime
from itertools import product

import pytest
from typer.testing import CliRunner

import turnscope
from tests.collector.clickhouse.cluster.comparing import assert_same_views, comparable, reading
from tests.support.labelled import MATCHES, labelled_requests
from tests.support.otlp import Trace
from tests.viewer.driver import viewing
from turnscope.cli.main import app
from turnscope.client import Client
from turnscope_collector.clickhouse.maintenance import prune
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_collector.clickhouse.shipping import ship_whole
from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.chosen_turns import choose_turns
from turnscope_reader.exports import ExportFormat
from turnscope_reader.exports.datasets.cases import export_cases
from turnscope_reader.ids import locate
from turnscope_reader.marks.reading import load_marks
from turnscope_reader.queries import lookups, silence
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.queries.listing import list_conversations, list_turns, step_summaries
from turnscope_reader.transcript.load import load_transcript
from turnscope_schemas.errors import InvalidInputError, QueryError

FILTERS = [
    *("", "ORDER", 'WEATHER "in p" the', "città", "agent:*SUPPORT* -status:error", "status:ok turns:>2 tokens:>100"),
    *("model:gpt* cost:>0 time:>1ms", "failed:* errors:>0", "repeated:*", "-tool:* service:*", "is:fork", "is:trimmed"),
    *("since:2020-01-01 until:2100-01-01", "attr.gen_ai.operation.name:invoke_agent", "'); DROP TABLE turns; -- \\ ?"),
]


@pytest.fixture(scope="module")
def filled(nodes, new_database, one_machine):
    url = new_database(nodes)
    ship_whole(one_machine.store, url)
    return url


@pytest.fixture
def readers(filled, one_machine):
    return ClickHouseReader(filled), one_machine.reader


@pytest.fixture
def fork(one_machine):
    return one_machine.value("SELECT min(conversation_id) FROM conversations WHERE forked_from IS NOT NULL")


def test_a_database_shipped_whole_and_then_again_has_the_same_views(filled, one_machine):
    ship_whole(one_machine.store, filled)
    assert_same_views(filled, one_machine)


@pytest.mark.parametrize("text", FILTERS)
def test_a_filter_lists_the_same(readers, text):
    for listing in (list_conversations, list_turns):
        found, wanted = (listing(reader, parse_filter(text)).table.to_pylist() for reader in readers)
        assert comparable(found) == comparable(wanted)


@pytest.mark.parametrize("text", ["", "errors:>0", "nowhere-to-be-found"])
def test_insights_are_the_same(readers, text):
    found, wanted = (comparable(dataclasses.astuple(insights(reader, parse_filter(text)))) for reader in readers)
    assert found == wanted


def test_labels_and_attributes_filter_the_same(url, db):
    write_otlp(db.reader, *labelled_requests())
    ship_whole(db.store, url)
    reader = ClickHouseReader(url)
    for text, expected in MATCHES.items():
        assert sorted(row.conversation_id for row in list_turns(reader, parse_filter(text))) == expected, text
    assert insights(reader, parse_filter("")).labels == insights(db.reader, parse_filter("")).labels
    assert lookups.why_empty(reader, parse_filter("attr.metadata.xyzzy:1"))


def test_silence_is_explained_the_same(url, db):
    reader = ClickHouseReader(url)
    plain, unread = Trace("plain").span("GET"), Trace("unread").span("ask", attributes={"acme.llm.model": "m"})
    for span in (plain, unread):
        db.send([span])
        ship_whole(db.store, url)
        assert silence.why_no_turns(reader) == silence.why_no_turns(db.reader) != []
    db.send([Trace().chat("wordless", tokens=(5, 1), more={"gen_ai.conversation.id": "c"})])
    ship_whole(db.store, url)
    assert silence.why_no_words(reader, ["c"]) == silence.why_no_words(db.reader, ["c"]) != []
    assert reading(url).column("SELECT unpriced_call_count FROM conversations") == [1]


def test_marks_arrive_are_replaced_and_keep_their_conversation(url, db):
    write_otlp(db.reader, *labelled_requests())
    local, reader = Client(db.reader), ClickHouseReader(url)
    local.mark("a", 1, label="good")
    local.mark("c", 1, label="good")
    ship_whole(db.store, url)
    local.mark("a", 1, label="bad", note="Too curt.", tags=["tone", "p1"], expected="Good morning.")
    local.mark("b", label="good", tags=["kept"])
    local.mark("c", 1, clear=True)
    ship_whole(db.store, url)

    assert load_marks(reader) == load_marks(db.reader)
    matches = {"marked:bad": ["a"], "marked:good": ["b"], "marked:no": ["c"], "-tag:TONE": ["b", "c"], "curt p1": ["a"]}
    for (text, expected), listing in product(matches.items(), (list_conversations, list_turns)):
        assert sorted(row.conversation_id for row in listing(reader, parse_filter(text))) == expected, text
    assert lookups.vocabulary(reader)["tag"] == ["kept", "p1", "tone"]
    cases = [
        list(export_cases(each, choose_turns(each, "marked:bad"), ExportFormat.CASES)) for each in (reader, db.reader)
    ]
    assert cases[0] == cases[1]
    with pytest.raises(InvalidInputError, match="only receivers write"):
        Client(reader).mark("c", label="bad")
    assert prune(url, datetime(2100, 1, 1, tzinfo=UTC)).conversations == 1


def test_look_ups_are_the_same(readers, one_machine, fork):
    turn_id = one_machine.value("SELECT max(turn_id) FROM turns")
    questions = [
        *(lookups.count_all, lookups.problems, lambda reader: step_summaries(reader, [fork])),
        *(lambda reader: locate(reader, turn_id[-9:]), lambda reader: locate(reader, fork)),
        lambda reader: {kind: names for kind, names in lookups.vocabulary(reader).items() if kind != "attr."},
    ]
    for ask in questions:
        assert ask(readers[0]) == ask(readers[1])
    assert set(lookups.vocabulary(readers[0])["attr."]) >= set(lookups.vocabulary(readers[1])["attr."])


def test_a_fork_opens_with_the_same_transcript(readers, fork):
    found, wanted = (load_transcript(reader, fork) for reader in readers)
    assert found.entries == wanted.entries
    assert any(map(found.is_inherited, found.turns))


@pytest.mark.parametrize(
    "command", ["list", "search order", "show {}", "show no-such-id", "export {}", "export {} --format otlp"]
)
def test_a_command_prints_the_same(filled, one_machine, fork, command, monkeypatch):
    arguments = command.format(fork).split()
    found = CliRunner().invoke(app, [*arguments, "--clickhouse", filled])
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: one_machine.reader)
    wanted = CliRunner().invoke(app, arguments)
    assert (found.output, repr(found.exception)) == (wanted.output, repr(wanted.exception))
    assert found.exit_code == wanted.exit_code == (3 if "no-such-id" in command else 0)


def test_python_reads_the_cluster(filled, one_machine, fork):
    client = turnscope.connect(clickhouse=filled)
    assert fork in [each.conversation_id for each in client.conversations("is:fork")]
    assert len(client.messages(fork)) == one_machine.value(
        "SELECT count(*) FROM messages WHERE conversation_id = ?", fork
    )


def test_a_users_own_sql_is_clickhouses(filled, one_machine):
    query = "SELECT uniqExact(conversation_id) AS n, toDate('2026-01-31') AS day, [1, 2] AS pair FROM turns"
    count = one_machine.value("SELECT count(*) FROM conversations")
    assert reading(filled).tuples(query) == [(count, date(2026, 1, 31), [1, 2])]
    printed = CliRunner().invoke(app, ["sql", query, "--format", "json", "--clickhouse", filled]).output
    assert json.loads(printed) == [{"n": count, "day": "2026-01-31", "pair": [1, 2]}]


async def test_the_viewer_finds_and_opens_a_conversation(filled):
    async with viewing(ClickHouseReader(filled)) as viewer:
        await viewer.open("checkout slow")
        await viewer.sees("Turn 2")
        assert "Why is checkout slow?" in viewer.text


@pytest.mark.parametrize("text", ["it's", "\\' OR 1 --", "? /* \x00\n é 🙂 contains(", ""])
def test_a_parameter_stays_text(filled, text):
    assert reading(filled).tuples("SELECT ? AS given, '?' AS mark -- ?", text) == [(text, "?")]


@pytest.mark.parametrize("statement", ["DROP TABLE turns", "INSERT INTO stored_marks VALUES ('format', 9)"])
def test_a_reader_cannot_write(filled, statement):
    with pytest.raises(QueryError, match=r"(?i)readonly"):
        ClickHouseReader(filled).sql(statement)


def test_a_long_query_can_be_cancelled(two_shards, new_database):
    reader, cancel = ClickHouseReader(new_database(two_shards)), threading.Event()
    threading.Timer(0.3, cancel.set).start()
    with pytest.raises(QueryError, match="cancelled"):
        reader.sql("SELECT count() FROM system.numbers", cancel=cancel)
