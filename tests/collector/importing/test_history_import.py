"""Histories that real runs wrote, imported with no telemetry."""

import json
from contextlib import closing

import pytest
from pydantic_ai.messages import ModelMessagesTypeAdapter

from tests.support.database import Database
from tests.support.pydantic_ai_runs import STORIES, Studio, comparable, keep_last, structured_output, summary, tools
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.importing.formats.pydantic_ai import spans as pydantic_ai
from turnscope_collector.importing.formats.pydantic_ai.spans import history_as_otlp, is_history
from turnscope_reader.exports.pydantic_ai.history import export_history
from turnscope_schemas.errors import InvalidInputError

TURNS = """
    SELECT turn_id, status, user_text, assistant_text, input_tokens, output_tokens, llm_call_count, tool_call_count,
        error_count
    FROM turns WHERE conversation_id = ? ORDER BY turn_index"""
MESSAGES = "SELECT turn_id, position, role, text, reasoning FROM messages WHERE conversation_id = ? ORDER BY ALL"
TOOL_CALLS = "SELECT tool_call_id, arguments, status FROM tool_calls WHERE conversation_id = ? ORDER BY ALL"
PROMPTS = "SELECT user_text FROM turns ORDER BY started_at"


def load(db, history):
    document = json.loads(history) if isinstance(history, bytes) else history
    assert is_history(document)
    return db.store.add(decode_protobuf(history_as_otlp(document), "traces"))


def without(history, *fields):
    messages = json.loads(history)
    for each in (*messages, *(part for message in messages for part in message["parts"])):
        for field in fields:
            each.pop(field, None)
    return messages


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with closing(Database(folder / "recorded.duckdb")) as recorded, closing(Database(folder / "imported.duckdb")) as db:
        yield recorded, db


@pytest.mark.slow
@pytest.mark.parametrize("story", [story for story in STORIES[:-1] if story not in (keep_last, summary)])
async def test_an_imported_history_reads_like_the_recorded_runs_and_exports_as_it_came(pair, story):
    (recorded, db), studio = pair, Studio()
    await story(studio)
    studio.send(recorded.store)
    last = studio.results[-1]
    load(db, last.all_messages_json())
    for query in (TURNS, MESSAGES, TOOL_CALLS):
        assert db.tuples(query, last.conversation_id) == recorded.tuples(query, last.conversation_id)
    again = ModelMessagesTypeAdapter.validate_json(export_history(db.reader, last.conversation_id).content)
    assert [part for each in comparable(again) for part in each["parts"]] == [
        part for each in comparable(last.all_messages()) for part in each["parts"]
    ]


@pytest.mark.parametrize("is_recorded_first", [True, False])
async def test_recorded_turns_are_not_doubled(db, is_recorded_first):
    studio = Studio()
    await tools(studio)
    if is_recorded_first:
        studio.send(db.store)
    load(db, studio.results[-1].all_messages_json())
    studio.send(db.store)
    assert db.tuples("SELECT turn_count, agent_name, tool_call_count FROM conversations") == [(3, "helper", 2)]


@pytest.mark.parametrize("story", [tools, structured_output, summary])
async def test_each_turns_new_messages_add_up_and_the_whole_history_then_adds_nothing(db, story):
    studio = Studio()
    await story(studio)
    for result in reversed(studio.results):
        load(db, result.new_messages_json())
    assert db.column("SELECT turn_id FROM turns ORDER BY turn_index") == [each.run_id for each in studio.results]
    assert load(db, studio.results[-1].all_messages_json()).spans == 0


async def test_a_summary_is_context_and_no_turn(db):
    studio = Studio()
    await summary(studio)
    load(db, studio.results[-1].all_messages_json())
    assert db.column(PROMPTS) == ["3", "4"]
    assert "So far: counting." in db.column("SELECT text FROM contexts")


@pytest.mark.parametrize("lacking", [(), ("timestamp", "request_timestamp")], ids=["timed", "untimed"])
async def test_a_history_without_ids_is_split_at_each_prompt_and_may_grow(db, lacking):
    studio = Studio()
    await structured_output(studio)
    for result in studio.results[1:]:
        load(db, without(result.all_messages_json(), "run_id", "conversation_id", *lacking))
    assert db.column(PROMPTS) == ["Monday?", "Tuesday?", "Wednesday?", "Thursday?"]
    assert db.tuples("SELECT turn_count, last_assistant_text FROM conversations") == [(4, '{"degrees":24}')]


@pytest.mark.parametrize("budget", [0, 1 << 20])
async def test_a_forked_history_is_two_conversations_however_little_is_replayed(db, monkeypatch, budget):
    monkeypatch.setattr(pydantic_ai, "MOST_REPLAYED_BYTES", budget)
    studio = Studio()
    await tools(studio)
    fork = await studio.talk(studio.agent("Cold."), "And Nuuk?", conversation_id="fork")
    load(db, fork.all_messages_json())
    origin = studio.results[-2]
    assert db.tuples("SELECT turn_count, forked_from, forked_at_turn_id FROM conversations ORDER BY started_at") == [
        (3, None, None),
        (1, origin.conversation_id, origin.run_id),
    ]
    assert db.value("SELECT count(*) FROM messages") == 10


def test_turns_that_had_no_call_id_are_not_doubled_by_a_round_trip(db):
    db.replay("incident-with-sub-agents")
    load(db, export_history(db.reader, "incident-77").content)
    assert db.column("SELECT agent_name FROM turns") == ["oncall", "oncall"]


def test_a_long_history_grows_no_faster_than_its_length(monkeypatch):
    monkeypatch.setattr(pydantic_ai, "MOST_REPLAYED_BYTES", 10_000)
    exchange = [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Go on."}]},
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Going on."}]},
    ]
    assert len(history_as_otlp(exchange * 1000)) < 10 * len(history_as_otlp(exchange * 100))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"kind": "request", "parts": "hello"}, r"Expected `array`, got `str` - at `\$\[0\].parts`"),
        ({"kind": "request", "parts": [{"content": "hello"}]}, "part_kind"),
        ({"kind": "request", "parts": [], "timestamp": "noon"}, "timestamp"),
        ({"kind": "request", "parts": [], "run_id": "r", "timestamp": "9999-01-01T00:00:00Z"}, "out of range"),
        ({"kind": "response", "parts": []}, "no turn"),
    ],
)
def test_a_broken_history_is_refused_with_the_cause(message, cause):
    with pytest.raises(InvalidInputError, match=cause):
        history_as_otlp([message])


@pytest.mark.parametrize("document", [[], {}, {"resourceSpans": []}, [{"role": "user", "parts": []}], [1], None])
def test_other_documents_are_not_histories(document):
    assert not is_history(document)
