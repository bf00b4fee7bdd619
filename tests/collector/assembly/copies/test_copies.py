"""One event counts once, and events that only look alike do not."""

import pytest

from tests.support.assembling import batch_of, outline, turns_of
from tests.support.otlp import Trace, assistant, user
from turnscope_collector.store.maintenance.deleting import delete

ASKED, ANSWER = [user("When is the ferry?")], assistant("At nine.")
MODEL = {"gen_ai.request.model": "gpt-4o"}
MCP = {"gen_ai.operation.name": None, "mcp.method.name": "tools/call"}


def with_id(response_id):
    return MODEL | {"gen_ai.response.id": response_id}


def run(*calls, label="trace"):
    """An agent's turn. Each call is a time, and what else to say of it."""
    trace = Trace(label)
    trace.agent(label, conversation="c")
    for number, (at, more) in enumerate(calls):
        trace.chat(f"call {number}", label, at, **{"given": ASKED, "reply": ANSWER, "tokens": (10, 5), **more})
    return trace.spans


def client_call(place, at=(1.1, 1.9), label="client", **more):
    trace = Trace(label if place == "elsewhere" else "trace")
    trace.chat(label, {"inside": "call 0", "beside": "trace", "elsewhere": None}[place], at, **more)
    return trace.spans


def totals(db):
    return db.tuples("SELECT count(*), sum(llm_call_count), sum(input_tokens) FROM turns")[0]


@pytest.mark.parametrize("place", ["inside", "beside", "elsewhere"])
def test_the_call_that_is_kept_has_what_either_record_knows(db, place):
    cached = with_id("r1") | {"gen_ai.usage.cache_read.input_tokens": 4, "gen_ai.provider.name": "openai"}
    framework = run(((1, 2), {"given": (), "reply": None, "tokens": (0, 0), "more": with_id("r1")}))
    db.store.add(batch_of(framework=framework))
    db.store.catch_up()
    db.store.add(batch_of(client=client_call(place, given=ASKED, reply=ANSWER, tokens=(10, 5), more=cached)))
    assert db.tuples("SELECT conversation_id, user_text, assistant_text, input_tokens FROM turns") == [
        ("c", "When is the ferry?", "At nine.", 10)
    ]
    assert db.tuples("SELECT provider, cache_read_tokens, context_length FROM llm_calls") == [("openai", 4, 1)]


@pytest.mark.parametrize("place", ["beside", "elsewhere"])
@pytest.mark.parametrize(
    "difference",
    [
        {"more": with_id("another")},
        {"at": (2, 3)},
        {"tokens": (10, 6)},
        {"reply": assistant("At ten.")},
        {"more": {"gen_ai.request.model": "o3"}},
    ],
)
def test_calls_that_differ_in_one_respect_stay_two(db, place, difference):
    second = client_call(place, **{"given": ASKED, "reply": ANSWER, "tokens": (10, 5), "more": MODEL, **difference})
    db.store.add(batch_of(framework=run(((1, 2), {"more": with_id("r1")})), client=second))
    assert totals(db)[1:] == (2, 20)


@pytest.mark.parametrize("place", ["beside", "elsewhere"])
@pytest.mark.parametrize("seen_twice", [0, 1, 2])
def test_a_call_made_twice_at_once_stays_two_however_many_are_recorded_twice(db, place, seen_twice):
    copies = [client_call(place, label=f"copy {number}", tokens=(10, 5))[0] for number in range(seen_twice)]
    db.store.add(batch_of(framework=run(((1, 2), {}), ((1, 2), {})), client=copies))
    assert totals(db) == (1, 2, 20)


def test_an_id_that_a_mock_or_a_cache_repeats_joins_nothing(db):
    same = {"more": with_id("fixed")}
    db.store.add(batch_of(framework=run(((1, 2), same), ((3, 4), same)) + run(((1, 2), same), label="other user")))
    assert totals(db) == (2, 3, 30)


def test_a_turn_that_shares_only_some_calls_keeps_the_others(db):
    second = Trace("second")
    second.agent("shorter", at=(0.5, 6), tokens=(17, 6))
    second.chat("copy", "shorter", (1, 2), tokens=(10, 5), more=with_id("r1"))
    second.chat("own", "shorter", (4, 5), tokens=(7, 1), more=with_id("r2"))
    db.store.add(batch_of(framework=run(((1, 2), {"more": with_id("r1")})), client=second.spans))
    assert totals(db) == (2, 2, 17)


def test_a_copy_is_deleted_with_the_conversation_that_it_is_part_of(db):
    db.store.add(batch_of(framework=run(((1, 2), {})), client=client_call("elsewhere", tokens=(10, 5))))
    delete(db.store, "c")
    assert db.value("SELECT count(*) FROM spans") == 0


@pytest.mark.parametrize("trace_label", ["trace", "second"])
def test_a_whole_run_recorded_twice_is_one_turn(db, trace_label):
    first, second = Trace(), Trace(trace_label)
    for trace, name, end in ((first, "one", 10), (second, "two", 9)):
        trace.agent(name, "request", (0, end), tokens=(10, 5))
        trace.chat(f"{name} chat", name, (1, 2), ASKED, ANSWER, (10, 5))
        trace.tool(f"{name} tool", name, more={"gen_ai.tool.name": "times"})
    db.store.add(batch_of(framework=first.spans, tracer=second.spans))
    assert db.tuples("SELECT llm_call_count, tool_call_count, input_tokens FROM turns") == [(1, 1, 10)]


@pytest.mark.parametrize(("label", "parent"), [("trace", "times"), ("trace", "agent"), ("server", None)])
def test_mcp_spans_are_the_tool_call_that_they_carry(db, label, parent):
    framework, server = Trace(), Trace(label)
    framework.agent("agent")
    framework.tool("times", "agent", (3, 4), {"pier": "north"})
    server.tool("served", parent, (3.1, 3.9), {"pier": "north"}, "09:00", MCP | {"gen_ai.tool.name": "times"})
    db.store.add(batch_of(framework=framework.spans, mcp=server.spans))
    assert db.tuples("SELECT tool_name, result, depth FROM tool_calls") == [("times", "09:00", 0)]
    assert db.value("SELECT count(*) FROM turns") == 1


def test_a_tool_that_calls_another_is_two_calls():
    trace = Trace()
    trace.agent("agent")
    trace.tool("plan", "agent", (1, 5))
    trace.tool("times", "plan", (2, 3))
    assert [outline(turn) for turn in turns_of(batch_of(framework=trace.spans))] == ["agent tool tool1"]


def test_a_model_span_round_a_whole_loop_yields_to_the_calls_inside():
    trace = Trace()
    trace.chat("loop", None, (0, 9), ASKED, ANSWER, (30, 8))
    trace.chat("first", "loop", (1, 2), tokens=(10, 5))
    trace.tool("times", "loop", (3, 4))
    trace.chat("second", "loop", (5, 6), tokens=(20, 3))
    [turn] = turns_of(batch_of(framework=trace.spans))
    assert (outline(turn), turn.usage[:2], turn.assistant_text) == ("llm tool llm", (30, 8), "At nine.")


@pytest.mark.parametrize(
    ("above", "result", "outlines"),
    [
        ("turn", None, ["agent tool agent1 llm1"]),
        ("request", "At nine.", ["agent tool agent1 llm1"]),
        ("request", "Something else", ["agent tool", "agent llm"]),
    ],
)
def test_an_agent_that_runs_during_a_tool_call_is_its_sub_agent(above, result, outlines):
    trace = Trace()
    trace.span(above, at=(0, 10))
    trace.agent("guide", above, (1, 9))
    trace.tool("ask", "guide", (2, 8), result=result)
    trace.agent("clerk", above, (3, 7))
    trace.chat("chat", "clerk", (4, 5), ASKED, ANSWER)
    assert [outline(turn) for turn in turns_of(batch_of(framework=trace.spans))] == outlines


@pytest.mark.parametrize(("at", "calls"), [((4, 4.2), 2), ((6.7, 6.9), 1)])
def test_a_quick_call_during_another_agents_slow_one_is_its_copy_only_if_they_end_together(db, at, calls):
    slow, quick = run(((1, 7), {"more": MODEL}), label="slow"), run((at, {"more": MODEL}), label="quick")
    db.store.add(batch_of(one=slow, other=quick))
    assert db.value("SELECT count(*) FROM llm_calls") == calls
