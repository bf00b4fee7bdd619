import asyncio
import threading

import pytest
from pydantic_ai import Agent, BinaryContent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from pydantic_evals.evaluators import Contains, HasMatchingSpan

import turnscope
from tests.support.pydantic_ai_runs import PICTURE, weather_in
from turnscope.replaying.checks import expected_verdict
from turnscope.replaying.differences import text_difference
from turnscope_collector.normalised.billing import OwnPrice
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.privacy.reading import CleanedReader
from turnscope_collector.store.maintenance.runner import TaskRunner
from turnscope_collector.store.maintenance.tasks import SetPrice
from turnscope_reader.experiments.comparison import compare


def answering(answer, model_name="scripted", **options):
    async def reply(messages, info):
        usage = RequestUsage(input_tokens=1_000_000, output_tokens=1)
        return ModelResponse([TextPart(await answer(messages))], usage=usage)

    return Agent(FunctionModel(reply, model_name=model_name), name="today", **options)


async def test_each_run_is_a_fork_with_the_history_and_today_s_system_prompt_and_the_original_is_unchanged(stage):
    for _ in ("the original", "a later twin"):
        await stage.talk(
            stage.agent("Hello.", "A dot.", system_prompt="Be old."), "Hi", ["What is it?", PICTURE], history=[]
        )
    del stage.results[2:]
    stage.send(stage.db.store)
    original, seen = stage.results[0].conversation_id, []
    before = stage.db.rows("FROM turns WHERE conversation_id = ? ORDER BY turn_index", original)

    async def answer(messages):
        seen.append([part.content for message in messages for part in message.parts])
        return "Hello."

    helper = answering(answer)

    @helper.system_prompt
    def prompt(context: RunContext) -> str:
        return f"Be new at turn {context.deps}."

    replay = await stage.replay(helper, deps=lambda turn: turn.turn_index, name="v2", concurrency=1)
    assert seen == [
        ["Be new at turn 1.", "Hi"],
        ["Be new at turn 2.", "Hi", "Hello.", ["What is it?", BinaryContent.narrow_type(PICTURE)]],
    ]
    query = """
        SELECT experiment_name, replayed_turn_id, forked_from, forked_at_turn_id, outcome, passed
        FROM experiment_cases JOIN turns USING (experiment_id, trace_id) JOIN conversations USING (conversation_id)
        WHERE experiment_cases.experiment_id = ? ORDER BY turns.started_at"""
    first, second = (result.run_id for result in stage.results)
    assert stage.db.tuples(query, replay.experiment_id) == [
        ("v2", first, original, None, "same", None),
        ("v2", second, original, first, "changed", None),
    ]
    assert stage.db.rows("FROM turns WHERE conversation_id = ? ORDER BY turn_index", original) == before
    with pytest.raises(turnscope.TurnscopeError, match="no turn passes"):
        await stage.replay(helper, "agent:today")


async def test_failures_and_time_limits_do_not_stop_the_rest_and_concurrency_is_bounded(stage):
    await stage.talk(stage.agent(weather_in("Oslo"), *"1234"), "fine", "raise", "hang", "also fine")
    release, lock, histories, running, most = threading.Event(), threading.Lock(), {}, set(), []

    def function(prompt, history):
        histories[prompt] = [message["role"] for message in history]
        with lock:
            running.add(prompt)
            most.append(len(running))
        try:
            if prompt == "raise":
                raise SystemExit("no")
            return release.wait() if prompt == "hang" else "1"
        finally:
            running.discard(prompt)

    replay = await stage.replay(function, tools="live", timeout=1, concurrency=2)
    release.set()
    assert [(run.outcome, run.error) for run in replay.runs] == [
        ("same", None),
        ("failed", "RuntimeError: SystemExit: no"),
        ("failed", "it passed the time limit of 1 s"),
        ("changed", None),
    ]
    assert histories["raise"] == ["user", "assistant", "tool", "assistant"]
    assert max(most) <= 2
    query = "SELECT user_text, assistant_text FROM turns WHERE conversation_id = ?"
    assert stage.db.tuples(query, replay.runs[3].conversation_id) == [("also fine", "1")]


async def test_an_interrupted_replay_keeps_what_finished(stage):
    await stage.talk(stage.agent(*"123"), *"abc")

    async def function(prompt, history):
        if prompt == "c":
            task.cancel()
            await asyncio.Event().wait()
        return prompt

    task = asyncio.create_task(stage.replay(function, tools="live", concurrency=1, name="cut short"))
    with pytest.raises(asyncio.CancelledError):
        await task
    query = "SELECT output FROM experiment_cases WHERE experiment_name = 'cut short' ORDER BY 1"
    assert stage.db.column(query) == ["a", "b"]


@pytest.mark.parametrize(("model", "runs", "reason"), [("gpt-4o", 2, r"\$5.00 spent"), ("own", 1, "no known price")])
async def test_a_budget_stops_it(stage, model, runs, reason):
    await stage.talk(stage.agent(*"123"), *"abc")
    replay = await stage.replay(answering(lambda _: asyncio.sleep(0, "1"), model), budget=4, concurrency=1)
    assert len(replay.runs) == runs
    with pytest.raises(AssertionError, match=reason):
        replay.assert_ok()


async def test_a_budget_goes_by_the_user_s_own_prices(stage):
    await stage.talk(stage.agent(*"123"), *"abc")
    TaskRunner(stage.db.store).perform(SetPrice(OwnPrice("dear", 2.5, 10)))
    replay = await stage.replay(answering(lambda _: asyncio.sleep(0, "1"), "dear"), budget=4, concurrency=1)
    assert (len(replay.runs), "$5.00 spent" in replay.stopped) == (2, True)


async def test_a_case_s_name_holds_no_half_word_and_no_word_at_all_without_content(stage):
    await stage.talk(stage.agent("Noted."), f"My own key is sk-{'x' * 40}")
    replay = await stage.replay(stage.agent("Noted."))
    assert replay.runs[0].name.startswith("My own key is …")
    [case] = compare(CleanedReader(stage.db.reader, Privacy(no_content=True)), replay.experiment_id).cases
    assert (case.name, len(case.before), len(case.after)) == (replay.runs[0].name[-9:], 1, 1)


async def test_functions_and_evaluators_give_scores_and_a_judge_is_kept_apart(stage):
    await stage.talk(stage.agent(weather_in("Oslo"), "Mild."), "Oslo?")

    def looked_it_up(run):
        assert [call.name for call in run.tool_calls] == ["weather"]

    async def judged(run):
        return {"tone": (await Agent("test", name="critic").run(run.answer)).output[:7], "length": len(run.answer)}

    def broken(run):
        return 1 / 0

    evaluators = [Contains("Cold"), HasMatchingSpan({"name_contains": "weather"})]
    replay = await stage.replay(
        stage.agent(weather_in("Oslo"), "Warm."), checks=[looked_it_up, judged, broken, evaluators]
    )
    query = "SELECT name, value, label, passed, error FROM scores WHERE experiment_id = ? ORDER BY name"
    assert [row[:2] + row[3:] for row in stage.db.tuples(query, replay.experiment_id)] == [
        ("Contains", 0, False, None),
        ("HasMatchingSpan", 1, True, None),
        ("broken", None, None, "ZeroDivisionError: division by zero"),
        ("length", 5, None, None),
        ("looked_it_up", 1, True, None),
        ("tone", None, None, None),
    ]
    query = "SELECT agent_name, purpose FROM turns WHERE experiment_id = ? ORDER BY 1"
    assert stage.db.tuples(query, replay.experiment_id) == [("critic", "evaluation"), ("helper", None)]
    assert (
        stage.db.value(
            "SELECT count(DISTINCT conversation_id) FROM turns WHERE experiment_id = ?", replay.experiment_id
        )
        == 2
    )


async def test_a_redacted_turn_is_left_out_before_anything_runs(stage):
    await stage.talk(stage.agent("Hello.", "Noted."), "Hi", "My card is [REDACTED]")
    replay = await stage.replay(stage.agent("Hello."))
    assert [run.outcome for run in replay.runs] == ["same"]
    with pytest.raises(AssertionError, match=r"turn 2 of .* was redacted"):
        replay.assert_ok()


@pytest.mark.parametrize(
    ("expected", "answer", "is_met"),
    [
        ("30 days", "You have 30\nDays.", True),
        ("30 days", "You have 130 days.", False),
        ("42", "It is 42.5", False),
        ("42", "It is 42.", True),
        ("晴れ", "東京は晴れです", True),
        ('{"a": 1, "b": 2}', '{"b":2.0,"a":1}', True),
        ('{"a": 1}', '{"a": 1, "b": 2}', False),
        ("yes", None, False),
    ],
)
def test_an_expected_answer_is_looked_for_as_a_person_would(expected, answer, is_met):
    assert expected_verdict(expected, answer).value is is_met


def test_a_difference_deep_in_a_megabyte_is_shown_briefly():
    lead = "line\n" * 100_000 + "x" * 500_000
    shown = text_difference(f"{lead} old end", f"{lead} new end")
    assert len(shown) < 400
    assert [line[0] + line[-7:] for line in shown.splitlines()[-2:]] == ["-old end", "+new end"]
