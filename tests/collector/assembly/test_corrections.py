"""Spans that can be understood only from the rest of their trace."""

import pytest

from tests.support.sketches import (
    ASKED,
    LOOP,
    MODEL,
    ONE_CALL,
    REPLY,
    REQUEST,
    TOLD,
    agent,
    chat,
    loop,
    span,
    summary,
    tool,
    turns_in,
    used,
)

FOLLOW_UP = [*ASKED, REPLY, {"role": "user", "content": "And back?"}], {"role": "assistant", "content": "At six."}
SECOND_TURN = ONE_CALL._replace(prompt="And back?", answer="At six.")
FIXED_ID = {"gen_ai.response.id": "fixed"}
UNTOLD = dict.fromkeys(("gen_ai.tool.call.id", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"))
TOTALS = {"gen_ai.request.model": MODEL, **used(44, 10)}

LOOPS = {
    **{name: agent(*loop(chat, span(name))) for name in ("times", "tool.times", "times.tool", "Calling app.times")},
    "a tool's approval": agent(chat(ASKED, REQUEST), span("allow", {"tool.name": "times"}), *loop()[1:]),
    "a tool in two layers": agent(*loop(chat, tool(UNTOLD, tool()))),
    "a batch of tools": agent(*loop(chat, span("execute_tool", {"gen_ai.operation.name": "execute_tool"}, tool()))),
    "totals round an agent": span("handle", TOTALS, agent(*loop())),
    "totals after an agent": span("request", {}, agent(*loop()), span("report", TOTALS)),
    "a call round an agent": chat(ASKED, REPLY, (44, 10), None, agent(*loop(), scope="framework")),
    "a call round calls with one id": chat(
        ASKED, REPLY, (44, 10), None, *loop(lambda *call: chat(*call, FIXED_ID, scope="client"))
    ),
    "a call beside the calls that it sums": agent(
        chat(ASKED, REPLY, (44, 10), at=(1, 8)),
        chat(ASKED, REQUEST, scope="client", at=(1.1, 2)),
        tool(at=(3, 4)),
        chat(TOLD, REPLY, (30, 4), scope="client", at=(5, 7.9)),
        at=(0, 9),
    ),
    "a stream that stays current": chat(
        ASKED, REQUEST, (14, 6), None, tool(at=(3, 4)), chat(TOLD, REPLY, (30, 4), at=(5, 6)), at=(1, 2)
    ),
}


@pytest.mark.parametrize("trace", LOOPS)
def test_each_call_of_a_loop_counts_once(trace):
    assert list(map(summary, turns_in(LOOPS[trace]))) == [LOOP]


@pytest.mark.parametrize(
    "steps",
    [
        [chat(), span("save", {"model": MODEL, **used()})],
        [chat(at=(1, 3)), chat(scope="callback", at=(3.001, 3.001))],
        [chat(ASKED, REPLY, (14, 1), None, chat(scope="client"))],
    ],
)
def test_a_later_or_partial_record_of_a_call_adds_nothing(steps):
    assert list(map(summary, turns_in(agent(*steps)))) == [ONE_CALL]


@pytest.mark.parametrize(
    "root",
    [
        span("main", {"span.kind": "chain"}, agent(chat()), agent(chat(*FOLLOW_UP))),
        span("main", {"traceloop.span.kind": "workflow"}, chat(), chat(*FOLLOW_UP)),
        span("session", TOTALS, chat(), chat(*FOLLOW_UP)),
        span("main", {}, chat(more=FIXED_ID), chat(*FOLLOW_UP, more=FIXED_ID, scope="another library")),
        span("main", {}, chat(), span("work", {"model": MODEL, **used(), "input": FOLLOW_UP[0], "output": "At six."})),
        chat(ASKED, REPLY, (14, 6), None, chat(*FOLLOW_UP, at=(5, 6)), at=(1, 2)),
    ],
)
def test_two_turns_stay_two(root):
    assert list(map(summary, turns_in(root))) == [ONE_CALL, SECOND_TURN]


def test_two_libraries_that_get_one_id_in_turn_made_two_calls():
    root = span("main", {}, chat(more=FIXED_ID), chat(more=FIXED_ID, scope="another library"))
    assert list(map(summary, turns_in(root))) == [ONE_CALL, ONE_CALL]


def test_a_call_that_differs_in_everything_from_the_call_round_it_counts_too():
    check = chat(*FOLLOW_UP, (3, 1), {"gen_ai.response.id": "check"})
    [turn] = turns_in(agent(chat(ASKED, REPLY, (14, 6), FIXED_ID, check)))
    assert (turn.assistant_text, turn.usage[:2]) == (ONE_CALL.answer, (17, 7))


def test_a_try_that_fails_during_a_call_does_not_fail_the_turn():
    [turn] = turns_in(agent(chat(at=(1, 5)), chat(None, None, None, error="429", scope="client", at=(1.1, 2))))
    assert (turn.status, turn.user_text) == ("ok", ONE_CALL.prompt)


def test_a_reminder_after_a_tools_result_carries_the_loop_on():
    reminded = [*TOLD, {"role": "user", "content": "Answer now."}]
    [turn] = turns_in(span("main", {}, chat(ASKED, REQUEST), tool(), chat(reminded, REPLY, (30, 4))))
    assert summary(turn) == LOOP._replace(roles="user assistant tool user assistant")
