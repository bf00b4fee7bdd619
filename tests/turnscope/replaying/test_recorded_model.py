import json

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput, PromptedOutput, ToolReturn
from pydantic_ai.messages import ToolCallPart

import turnscope
from tests.support import pydantic_ai_runs as runs
from tests.support.recordings import ROOT
from tests.support.sample_agents import AGENTS, agent, find_trains, get_weather

STORIES = {
    file.parent.name: [conversation["conversation_id"] for conversation in expected["conversations"]]
    for file in (ROOT / "sample_traces" / "stories").glob("*/expected.json")
    if (expected := json.loads(file.read_text(encoding="utf-8")))["producer"].startswith("pydantic-ai")
    and "pydantic-evals" not in expected["producer"]
}
TRAVEL = {"instructions": "你是一個幽默的旅遊助手。", "tools": [get_weather, find_trains]}


@pytest.mark.slow
@pytest.mark.parametrize("story", sorted(STORIES.keys() - {"content-switched-off"}))
async def test_each_sample_story_replays_with_no_difference(stage, story):
    replay = await stage.replay(
        AGENTS[story], " ".join(STORIES[story]), model="recorded", live_tools=["research", "verify"]
    )
    replay.assert_ok()
    query = "SELECT count(*) FROM llm_calls WHERE list_contains(?, conversation_id)"
    replayed = [run.conversation_id for run in replay.runs]
    assert stage.db.value(query, replayed) == stage.db.value(query, STORIES[story])
    assert not stage.db.value("SELECT sum(cost_usd) FROM turns WHERE experiment_id = ?", replay.experiment_id)


async def test_a_story_without_content_is_refused(stage):
    with pytest.raises(turnscope.TurnscopeError, match=r"was not captured.*include_content=True"):
        await stage.replay(agent("travel"), STORIES["content-switched-off"][0], model="recorded")


@pytest.mark.slow
@pytest.mark.parametrize("story", [runs.retries, runs.few_shot, runs.summary, runs.media, runs.approval])
async def test_a_scripted_story_replays_with_no_difference(stage, story):
    made, make = [], stage.agent
    stage.agent = lambda *replies, **options: made.append(make(*replies, **options)) or made[-1]
    await story(stage)
    replay = await stage.replay(made[0], model="recorded")
    replay.assert_ok()
    assert len(replay.runs) == len(stage.results)


async def test_telemetry_with_no_history_in_its_calls_replays(new_stage):
    stage = new_stage(include_message_history=False)
    helper = stage.agent("Hello.", runs.weather_in("Oslo"), "Mild.", instructions="Be brief.")
    await stage.talk(helper, "Hi", "Oslo?")
    (await stage.replay(helper, model="recorded")).assert_ok()


def renamed_argument(town: str):
    """Current weather in a city."""


renamed_argument.__name__ = "get_weather"


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"instructions": "Be dull."}, "the instructions differ\n- 你是一個幽默的旅遊助手。\n+ Be dull."),
        ({"system_prompt": "Be dull."}, "the instructions differ\n+ Be dull."),
        ({"tools": [get_weather]}, "the tools on offer differ\n- find_trains"),
        ({"tools": [renamed_argument, find_trains]}, "the definition of the tool get_weather differs"),
        ({"output_type": runs.Forecast}, "the output schema differs"),
    ],
)
async def test_a_change_is_caught_at_the_first_call(stage, change, difference):
    replay = await stage.replay(agent("travel", **TRAVEL | change), STORIES["parallel-tools"][0], model="recorded")
    assert [run.outcome for run in replay.runs] == ["diverged"] * 3
    assert all(run.error.startswith(f"at LLM call 1 of travel, {difference}") for run in replay.runs)


async def test_a_changed_result_is_caught_at_the_call_that_is_given_it_unless_it_is_ignored(stage):
    times = iter(["09:00", "09:41", "10:15"])

    def clock() -> ToolReturn:
        return ToolReturn({"zone": "UTC", "time": next(times)}, content=["Its face:", runs.PICTURE])

    helper = stage.agent(runs.weather_in("Oslo"), ToolCallPart("clock", {}), "Morning.", tools=[clock])
    await stage.talk(helper, "When?")
    (await stage.replay(helper, model="recorded")).assert_ok()
    with pytest.raises(AssertionError, match=r"LLM call 3 of helper, the result of clock differs\n.*\n-.*09:00"):
        (await stage.replay(helper, model="recorded", tools="live")).assert_ok()
    (await stage.replay(helper, model="recorded", tools="live", ignore=[r"\d\d:\d\d"])).assert_ok()


@pytest.mark.parametrize("mode", [NativeOutput, PromptedOutput])
async def test_an_output_schema_that_is_no_tool_is_compared_too(stage, mode):
    class Forecast(BaseModel):
        degrees: float

    helper = stage.agent('{"degrees": 3}', output_type=mode(runs.Forecast))
    await stage.talk(helper, "Monday?")
    (await stage.replay(helper, model="recorded")).assert_ok()
    [run] = (await stage.replay(stage.agent(output_type=mode(Forecast)), model="recorded")).runs
    assert run.error.startswith("at LLM call 1 of helper, the output schema differs")


async def test_sub_agents_side_by_side_are_matched_by_what_they_ask_and_an_answer_is_compared(stage):
    expert, questions = stage.agent("Rain.", "Sun."), ["Monday?", "Tuesday?"]

    async def consult() -> dict:
        return {question: (await expert.run(question)).output for question in questions}

    helper = stage.agent(ToolCallPart("consult", {}), "Mixed.", tools=[consult])
    await stage.talk(helper, "This week?")
    questions.reverse()
    (await stage.replay(helper, model="recorded", live_tools=["consult"])).assert_ok()
    helper.output_validator(lambda text: text.upper())
    [run] = (await stage.replay(helper, model="recorded")).runs
    assert run.error == "the answer differs\n- Mixed.\n+ MIXED."


async def test_an_agent_that_streams_and_has_no_model_gets_the_recorded_events(stage):
    kinds = []

    async def watch(context, events):
        kinds.extend([event.part.part_kind async for event in events if event.event_kind == "part_start"])

    class Streaming(Agent):
        event_stream_handler = staticmethod(watch)

    vision = Streaming(instructions="Describe images.", tools=[get_weather])
    (await stage.replay(vision, STORIES["streamed-thinking-and-image"][0], model="recorded")).assert_ok()
    assert set(kinds) == {"thinking", "tool-call", "text"}
    assert vision.name is None
