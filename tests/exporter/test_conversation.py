import asyncio
import copy
import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import permutations
from types import SimpleNamespace

import pytest
from opentelemetry import trace

import turnscope
from benchmarks import exporter as benchmark
from turnscope import LLM, Conversation, Message, Tool, Turn
from turnscope.conversation.adapters.anthropic import usage_from_anthropic
from turnscope.conversation.adapters.openai import message_from_openai_responses_input

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def other_span(name):
    trace.get_tracer("application").start_span(name).end()


def test_every_public_name_can_be_imported():
    assert all(getattr(turnscope, name) for name in turnscope.__all__)
    assert not hasattr(turnscope, "Session")


def test_everything_nests_without_with(sent):
    conversation = Conversation(agent_name="lead")
    turn = conversation.start_turn()
    assert (turnscope.get_current_turn(), turnscope.get_current_conversation()) == (turn, conversation)
    helper = turnscope.start_subagent(name="helper", model="small")
    turnscope.start_llm()
    other_span("POST")
    turnscope.end_llm()
    tools = [turnscope.start_tool(name=name) for name in "ab"]
    for step in (*tools, helper):
        step.end()
    other_span("inside")
    conversation.end()
    other_span("outside")
    assert sent.parents() == {
        "invoke_agent lead": None,
        "invoke_agent helper": "invoke_agent lead",
        "chat small": "invoke_agent helper",
        "POST": "chat small",
        "execute_tool a": "invoke_agent helper",
        "execute_tool b": "invoke_agent helper",
        "inside": "invoke_agent lead",
        "outside": None,
    }


@pytest.mark.parametrize("elsewhere", [False, True], ids=["here", "in another thread"])
def test_steps_can_end_in_any_order_and_leave_nothing_current(sent, caplog, elsewhere):
    for order in permutations(range(4)):
        conversation = turnscope.start_conversation()
        turn = turnscope.start_turn()
        things = [conversation, turn, turn.start_llm(), turn.start_tool(name="t").start()]
        with ThreadPoolExecutor(1) as pool:
            for index in order:
                pool.submit(things[index].end).result() if elsewhere else things[index].end()
        assert trace.get_current_span() is trace.INVALID_SPAN
        assert (
            turnscope.get_current_conversation() is turnscope.get_current_turn() is turnscope.get_current_llm() is None
        )
    assert (len(sent.get_finished_spans()), caplog.text) == (24 * 3, "")


def test_ending_a_turn_ends_the_steps_that_have_a_result_and_lets_the_others_run_on(sent):
    conversation = Conversation(conversation_id="c")
    turn = conversation.start_turn(agent_name="first")
    turn.start_llm(model="m").output("Said.")
    later = turn.start_tool(name="later")
    conversation.start_turn(agent_name="second").end()
    with later:
        later.result = "done"
    assert sent.parents()["chat m"] == sent.parents()["execute_tool later"] == "invoke_agent first"
    assert sent["execute_tool later"].attributes["gen_ai.tool.call.result"] == "done"


def converse(name, meet):
    """Yields wherever the others should get a turn."""
    turnscope.start_conversation(conversation_id=name, continue_parent_trace=True)
    for number in range(3):
        turnscope.start_turn(user_message=f"{name} {number}")
        yield meet()
        turnscope.start_llm()
        yield meet()
        turnscope.get_current_llm().output(f"{name} {number}")
    turnscope.end_conversation()


def in_threads(names):
    barrier = threading.Barrier(len(names))
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: list(converse(name, barrier.wait)), names))


def in_tasks(names):
    async def one(name):
        for pause in converse(name, lambda: asyncio.sleep(0)):
            await pause

    async def together():
        await asyncio.gather(*map(one, names))

    asyncio.run(together())


def in_one_loop(names):
    conversations = {name: Conversation(conversation_id=name, continue_parent_trace=True) for name in names}
    for number in range(3):
        turns = {name: each.start_turn(user_message=f"{name} {number}") for name, each in conversations.items()}
        for name, turn in turns.items():
            turn.start_llm().output(f"{name} {number}")
    for conversation in conversations.values():
        conversation.end()


@pytest.mark.parametrize("run", [in_threads, in_tasks, in_one_loop])
def test_concurrent_conversations_never_mix(sent, db, run):
    run("abcd")
    turns = sent.store_in(db).tuples(
        "SELECT conversation_id, turn_index, user_text, assistant_text FROM turns ORDER BY ALL"
    )
    assert turns == [(name, n + 1, f"{name} {n}", f"{name} {n}") for name in "abcd" for n in range(3)]


def test_steps_handed_to_tasks_do_not_capture_what_follows_and_a_late_task_still_joins(sent):
    async def work(subagent):
        with subagent:
            await asyncio.sleep(0)
            other_span(f"in {subagent.name}")

    async def late():
        turnscope.start_llm(model="late").output("secret").end()

    async def main():
        with Conversation(include_content=False).start_turn(agent_name="lead") as turn:
            await asyncio.gather(*map(work, [turn.start_subagent(name=name) for name in "ab"]))
            other_span("after")
            task = asyncio.create_task(late())
        await task

    asyncio.run(main())
    parents = sent.parents()
    assert [parents[name].split()[1] for name in ("in a", "in b", "after", "chat late")] == ["a", "b", "lead", "lead"]
    assert "secret" not in sent["chat late"].to_json()


@pytest.mark.parametrize(("continues", "parent"), [(False, None), (True, "GET")])
def test_a_turn_starts_its_own_trace_unless_told_to_continue(sent, continues, parent):
    with trace.get_tracer("application").start_as_current_span("GET"):
        Conversation(continue_parent_trace=continues).start_turn().end()
        other_span("after")
    assert sent.parents() == {"GET": None, "invoke_agent": parent, "after": "GET"}


def test_a_sub_agent_that_is_not_set_as_current_still_has_its_own_steps(sent):
    with Conversation().start_turn() as turn:
        helper = turn.start_subagent(name="helper").start(set_current=False)
        other_span("beside")
        helper.start_llm().end()
        helper.end()
    assert (sent.parents()["beside"], sent.parents()["chat"]) == ("invoke_agent", "invoke_agent helper")
    calls = [sent[name].attributes["gen_ai.agent.call.id"] for name in ("invoke_agent", "invoke_agent helper", "chat")]
    assert calls[0] != calls[1] == calls[2]


def test_without_content_nothing_that_was_said_is_in_any_span(sent):
    said = [Message.user("secret")]
    with suppress(ValueError), Conversation(include_content=False) as conversation:
        turn = conversation.start_turn(user_message="secret", system_instructions=["secret"])
        with turn.start_llm(system_instructions=["secret"]) as llm:
            llm.record(input_messages=said, reasoning="secret").output("secret").attach_media_url("https://secret")
        with turn.start_subagent(name="s") as subagent:
            subagent.record(input_messages=said, output_messages=said, tool_call_arguments="secret")
        with turn.start_tool(name="t", arguments="secret") as tool:
            tool.result = tool.tool_definitions = "secret"
            raise ValueError("secret")
    turnscope.log_turn(conversation_id="c", messages=said, spans=[Tool(result="secret")], include_content=False)
    assert [span.name for span in sent.get_finished_spans() if "secret" not in span.to_json()] == [
        "chat",
        "invoke_agent s",
        "execute_tool t",
        "invoke_agent",
        "execute_tool",
        "invoke_agent",
    ]
    assert sent["execute_tool t"].status.description == "ValueError"


def test_a_stream_that_is_closed_early_has_not_failed(sent):
    def stream():
        with turnscope.start_llm():
            yield "chunk"

    next(chunks := stream())
    chunks.close()
    assert sent["chat"].status.is_ok


def test_media_is_sent_inline_or_by_reference(sent):
    items = [{"role": "user", "content": [{"type": "input_image", "image_url": "data:image/svg+xml,%3Csvg%3E"}]}]
    with LLM() as llm:
        llm.input_messages, llm.media_attachments = message_from_openai_responses_input(items)
        llm.attach_media(content=b"abc", mime_type="audio/wav").attach_media(file_id="file-1")
        llm.attach_media_url("https://example.com/a.png", modality="image")
    [message] = json.loads(sent["chat"].attributes["gen_ai.input.messages"])
    assert message["parts"] == [
        {"type": "blob", "content": "PHN2Zz4=", "mime_type": "image/svg+xml", "modality": "image"},
        {"type": "blob", "content": "YWJj", "mime_type": "audio/wav", "modality": "audio"},
        {"type": "file", "file_id": "file-1", "modality": "unknown"},
        {"type": "uri", "uri": "https://example.com/a.png", "modality": "image"},
    ]


def test_awkward_values_never_fail_the_agent(sent, db, caplog):
    cycle = []
    cycle.append(cycle)
    with Conversation().start_turn(user_message="cut \ud83d") as turn:
        with turn.start_tool(name="t", arguments=cycle) as tool:
            tool.result = "cut \ud83d"
            tool.record_error(ValueError("cut \ud83d"))
        with turn.start_llm(model="m") as llm:
            llm.output_messages = [{"role": "assistant", "content": "A dict."}]
        with turn.start_llm(model="wrong") as llm:
            llm.input_messages = 7
    assert sent.store_in(db).tuples("SELECT user_text, llm_call_count FROM turns") == [("cut \ufffd", 2)]
    assert db.tuples("SELECT result, error FROM tool_calls") == [("cut ?", "cut ?")]
    assert "A dict." in db.column("SELECT text FROM messages")
    assert "`chat wrong` was not recorded" in caplog.text


def test_a_name_and_start_given_after_starting_are_used(sent):
    tool = turnscope.start_tool(name="first")
    tool.started_at = NOON
    with tool:
        tool.name = "second"
    assert [(span.name, span.start_time) for span in sent.get_finished_spans()] == [
        ("execute_tool second", NOON.timestamp() * 10**9)
    ]


def test_logged_steps_without_times_keep_their_order_and_their_errors(sent, db):
    steps = [LLM().output("Looking."), Tool(name="t").record_error(OSError("gone")), LLM().output("Not found.")]
    turns = [Turn(spans=steps, started_at=NOON).user("Find it."), Turn().user("Pity.")]
    result = turnscope.log_conversation(turns=turns, agent_name="finder")
    assert sent.store_in(db).tuples(
        "SELECT trace_id, agent_name, assistant_text, error_count FROM turns ORDER BY turn_index"
    ) == [
        (result.trace_ids[0], "finder", "Not found.", 1),
        (result.trace_ids[1], "finder", None, 0),
    ]
    assert (turns[0].agent_name, db.value("SELECT max(duration_ms) FROM turns") < 1) == ("", True)


def test_a_copy_of_an_open_conversation_or_step_is_a_new_one(sent):
    conversation = Conversation()
    turn = conversation.start_turn()
    for copied in (
        conversation.model_copy(),
        copy.deepcopy(turn),
        Conversation.model_validate(conversation.model_dump()),
    ):
        copied.end()
    assert (turnscope.get_current_turn(), sent.get_finished_spans()) == (turn, ())


def test_steps_that_have_ended_are_not_kept(sent):
    conversation = Conversation()
    turn = conversation.start_turn()
    tool = turn.start_tool(name="kept")
    for _ in range(200):
        tool, earlier = turn.start_tool(name="kept"), tool
        earlier.end()
    gc.collect()
    assert sum(type(each) is Tool and each.name == "kept" for each in gc.get_objects()) < 10


def test_anthropics_cached_tokens_count_as_input():
    counts = SimpleNamespace(
        input_tokens=5, output_tokens=1, cache_creation_input_tokens=None, cache_read_input_tokens=90
    )
    usage = usage_from_anthropic(SimpleNamespace(usage=counts))
    assert (usage.input_tokens, usage.cache_read_input_tokens) == (95, 90)


def test_the_benchmark_compares_the_same_spans(sent):
    def made(converse):
        sent.clear()
        converse()
        return [
            (span.name, span.kind, {key: read(key, value) for key, value in span.attributes.items()})
            for span in sent.get_finished_spans()
        ]

    def read(key, value):
        return (
            json.loads(value) if key.endswith(("messages", "instructions")) else key.endswith("agent.call.id") or value
        )

    assert made(benchmark.with_turnscope) == made(lambda: benchmark.with_bare_sdk(trace.get_tracer("bare")))


@pytest.mark.parametrize("cost", [0.25, 0])
def test_a_usage_may_carry_its_own_cost(sent, db, cost):
    with Conversation().start_turn() as turn, turn.start_llm(model="gpt-4o") as llm:
        llm.usage = turnscope.Usage(input_tokens=1_000, output_tokens=10, cost_usd=cost)
    assert sent.store_in(db).column("SELECT cost_usd FROM turns") == [cost]
