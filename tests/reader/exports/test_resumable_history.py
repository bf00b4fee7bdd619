"""Exported histories, against those of the real runs that were recorded."""

import json
from contextlib import closing

import pytest
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart, ToolReturnPart

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, said, user
from tests.support.pydantic_ai_runs import (
    STORIES,
    Studio,
    comparable,
    media,
    retries,
    structured_output,
    tools,
    weather_in,
)
from turnscope.samples import add_samples
from turnscope_reader.exports.dialogue import NoContentError
from turnscope_reader.exports.pydantic_ai.history import export_history
from turnscope_schemas.errors import InvalidInputError


def exported(db, conversation_id, *arguments, **options):
    content, notes = export_history(db.reader, conversation_id, *arguments, **options)
    return ModelMessagesTypeAdapter.validate_json(content), " ".join(notes)


def kinds(messages):
    return [[part.part_kind for part in message.parts] for message in messages]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("runs") / "runs.duckdb")) as database:
        yield database


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Instrumentation format versions")
@pytest.mark.parametrize(
    ("story", "version"),
    [*[(story, 5) for story in STORIES], (tools, 2), (retries, 6), (media, 3), (structured_output, 6)],
)
async def test_the_export_equals_the_runs_own_history_after_every_turn(shared, story, version):
    studio = Studio(version=version)
    await story(studio)
    studio.send(shared.store)
    for number, result in enumerate(studio.results, 1):
        whole, notes = exported(shared, result.conversation_id, number)
        if "Repaired" in notes:
            assert {part.outcome for part in whole.pop().parts} == {"failed"}
        assert comparable(whole) == comparable(result.all_messages())
    new, _ = exported(shared, result.conversation_id, result.run_id, only_new=True)
    assert comparable(new) == comparable(result.new_messages())


async def test_resuming_adds_a_turn_and_forking_shows_as_a_fork(shared):
    studio = Studio()
    agent = studio.agent("OK", weather_in("Oslo"), "OK", "Resumed.", "Forked.", "OK")
    conversation_id = (await studio.talk(agent, "One", "Two")).conversation_id
    studio.send(shared.store)
    await studio.talk(agent, "Three", history=exported(shared, conversation_id)[0])
    await studio.talk(agent, "Two, again", history=exported(shared, conversation_id, 1, fork="what-if")[0])
    branch = await studio.talk(agent, "Two, once more", history=exported(shared, conversation_id, 1)[0])
    studio.send(shared.store)
    query = "SELECT turn_count, forked_from, forked_at_turn_id FROM conversations WHERE conversation_id = ?"
    assert shared.tuples(query, conversation_id) == [(4, None, None)]
    assert shared.tuples(query, "what-if") == [(1, conversation_id, studio.results[0].run_id)]
    history, notes = exported(shared, conversation_id)
    assert comparable(history) == comparable(branch.all_messages())
    assert "lacks 2 earlier turns" in notes
    with pytest.raises(InvalidInputError, match="already is a conversation what-if"):
        exported(shared, conversation_id, fork="what-if")


async def test_a_call_that_crashed_its_run_is_given_a_result_and_can_be_resumed(shared):
    studio = Studio()
    agent = studio.agent(weather_in("Pompeii"), "Sorry.")
    with pytest.raises(RuntimeError):
        await studio.talk(agent, "Pompeii?", conversation_id="crashed")
    studio.send(shared.store)
    history, notes = exported(shared, "crashed")
    assert kinds(history) == [["user-prompt"], ["tool-call"], ["tool-return"]]
    assert "the call of weather" in notes
    assert (await studio.talk(agent, "Well?", history=history)).conversation_id == "crashed"


async def test_a_result_whose_call_was_trimmed_away_is_dropped(db):
    history = [
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "gone", "name": "weather", "result": 1}]},
        assistant("Mild."),
        user("Thanks"),
        assistant("Bye."),
    ]
    trace = Trace()
    facts = {"pydantic_ai.all_messages": json.dumps(history), "pydantic_ai.new_message_index": 2}
    trace.agent("agent", conversation="c", call="run", more=facts)
    db.send(trace.spans)
    messages, notes = exported(db, "c")
    assert kinds(messages) == [["text"], ["user-prompt"], ["text"]]
    assert "dropped a result of weather (gone)" in notes


@pytest.mark.parametrize(("options", "is_told"), [({"system_prompt": "Hm."}, False), ({"instructions": "Hm."}, True)])
async def test_a_missing_system_prompt_is_pointed_out(shared, options, is_told):
    studio = Studio()
    result = await studio.talk(studio.agent("Hello.", **options), "Hi")
    studio.send(shared.store)
    assert ("ReinjectSystemPrompt" in exported(shared, result.conversation_id)[1]) is is_told


@pytest.mark.parametrize(("release", "is_marked"), [("2.77.3", False), ("2.78.0", True)])
async def test_output_tools_are_marked_only_for_releases_that_can_load_the_mark(
    shared, monkeypatch, release, is_marked
):
    monkeypatch.setattr("pydantic_ai.__version__", release)
    await structured_output(studio := Studio())
    studio.send(shared.store)
    assert (b"tool_kind" in export_history(shared.reader, studio.results[0].conversation_id).content) is is_marked


async def test_withheld_content_is_refused(shared):
    studio = Studio(include_content=False)
    result = await studio.talk(studio.agent("Hello."), "Hi")
    studio.send(shared.store)
    with pytest.raises(NoContentError, match="was not captured"):
        exported(shared, result.conversation_id)


def test_another_frameworks_conversation_becomes_a_history(db):
    trace = Trace()
    given = [said("system", "Be brief."), user("2+2"), assistant("4"), user("Oslo?")]
    trace.agent("agent", conversation="c")
    trace.chat("first", "agent", given=given, reply=assistant("Looking."))
    trace.tool("weather", "agent", arguments={"city": "Oslo"}, result="mild")
    db.send(trace.spans)
    messages, notes = exported(db, "c")
    prompts = [["system-prompt", "user-prompt"], ["text"], ["user-prompt"], ["text"]]
    assert kinds(messages) == [*prompts, ["tool-call"], ["tool-return"]]
    [call], [result] = messages[-2].parts, messages[-1].parts
    assert (call.args, result.content, result.tool_call_id) == ({"city": "Oslo"}, "mild", call.tool_call_id)
    assert not notes


def test_samples_with_errors_give_a_history_in_which_each_call_is_answered(db):
    add_samples(db.store)
    troubled = (
        "SELECT conversation_id FROM turns GROUP BY 1 HAVING sum(error_count) > 0 AND count(user_text) = count(*)"
    )
    conversation_ids = db.column(f"{troubled} ORDER BY 1 LIMIT 15")
    assert conversation_ids
    for conversation_id in conversation_ids:
        messages, _ = exported(db, conversation_id)
        for reply, following in zip(messages, [*messages[1:], ModelResponse([TextPart("")])], strict=True):
            asked = [] if isinstance(reply, ModelRequest) else [call.tool_call_id for call in reply.tool_calls]
            answered = [part.tool_call_id for part in following.parts if isinstance(part, ToolReturnPart)]
            assert sorted(asked) == sorted(answered)
