import json

import pytest

from tests.support.otlp import Trace, assistant, span_id, turn, user


@pytest.mark.parametrize("spelling", [{"name": "turn"}, {"attributes": {"gen_ai.operation.name": "turn"}}])
def test_an_applications_turn_span_makes_one_turn_of_the_agents_in_it(db, spelling):
    trace = Trace()
    trace.span("wrapper", at=(0, 10), **spelling)
    trace.agent("triage", "wrapper", (1, 4), conversation="c")
    trace.chat("first", "triage", (2, 3), [user("My bill is wrong")], assistant("Passing you on"), (10, 1))
    trace.agent("billing", "wrapper", (5, 9), conversation="c")
    trace.chat("second", "billing", (6, 7), [user("My bill is wrong")], assistant("Refunded"), (20, 2))
    db.send(trace.spans)
    assert db.tuples(
        "SELECT turn_id, conversation_id, agent_name, user_text, assistant_text, input_tokens FROM turns"
    ) == [(span_id("wrapper").hex(), "c", "triage", "My bill is wrong", "Refunded", 30)]
    assert db.tuples("SELECT agent_name, depth FROM agent_runs ORDER BY started_at") == [("triage", 0), ("billing", 0)]
    assert db.column("SELECT role FROM messages ORDER BY position") == ["user", "assistant", "assistant"]


def test_any_other_span_of_the_application_holds_separate_turns(db):
    trace = Trace()
    trace.span("POST /chat", attributes={"gen_ai.conversation.id": "outer"})
    trace.agent("one", "POST /chat", (1, 2), conversation="inner")
    trace.agent("two", "POST /chat", (3, 4))
    db.send(trace.spans)
    assert db.tuples("SELECT conversation_id, turn_index, agent_name FROM turns ORDER BY 2") == [
        ("outer", 1, "one"),
        ("outer", 2, "two"),
    ]


def test_runs_that_share_a_call_id_are_one_turn_across_traces(db):
    for label, start, prompt in [("later", 20, []), ("earlier", 0, [user("Go")])]:
        trace = Trace(label)
        trace.agent(label, at=(start, start + 5), conversation="c", call="same")
        trace.chat(f"{label} chat", label, (start + 1, start + 2), prompt, assistant(label), (7, 1))
        db.send(trace.spans)
    assert db.tuples("SELECT turn_id, user_text, assistant_text, input_tokens FROM turns") == [
        ("same", "Go", "later", 14)
    ]
    assert db.tuples("SELECT position, text FROM messages ORDER BY 1") == [(1, "Go"), (2, "earlier"), (3, "later")]


def test_a_sub_agent_stays_in_its_parents_turn_whatever_ids_it_carries(db):
    trace = Trace()
    trace.agent("boss", conversation="c", call="outer")
    trace.tool("delegate", "boss", (1, 8))
    trace.agent("helper", "delegate", (2, 7), conversation="other", call="inner")
    trace.chat("chat", "helper", (3, 4), [user("Look")], assistant("Found"), (5, 2))
    db.send(trace.spans)
    assert db.tuples("SELECT conversation_id, turn_id, input_tokens FROM turns") == [("c", "outer", 5)]
    assert db.tuples("SELECT agent_name, depth FROM agent_runs ORDER BY 2") == [("boss", 0), ("helper", 1)]


def test_a_turn_is_incomplete_until_its_agent_span_arrives(db):
    chat, agent = turn("t", 0, [], "Hi", "Hello", conversation="c")
    db.send([chat])
    assert db.tuples("SELECT status, user_text FROM turns") == [("incomplete", "Hi")]
    db.send([agent])
    assert db.tuples("SELECT status, conversation_id, turn_id FROM turns") == [("ok", "c", "t")]


def test_a_turn_is_complete_though_its_http_parent_never_arrives(db):
    trace = Trace()
    trace.agent("agent", "never exported")
    db.send(trace.spans)
    assert db.column("SELECT status FROM turns") == ["ok"]


def test_a_step_with_no_parent_joins_the_turn_whose_time_encloses_it(db):
    trace = Trace()
    trace.agent("early", at=(0, 5))
    trace.agent("late", at=(6, 10))
    trace.tool("orphan", "lost", (7, 8))
    db.send(trace.spans)
    assert db.tuples("SELECT agent_name, tool_call_count FROM turns ORDER BY started_at") == [("early", 0), ("late", 1)]


def test_an_llm_call_with_no_agent_is_a_turn_of_its_own(db):
    trace = Trace()
    trace.chat("chat", None, given=[user("Hi")], reply=assistant("Hello"))
    db.send(trace.spans)
    assert db.tuples("SELECT status, user_text, assistant_text FROM turns") == [("ok", "Hi", "Hello")]


@pytest.mark.parametrize(("chats", "total"), [([(56, 1), (57, 1)], 113), ([None], 500), ([], 500)])
def test_an_agents_usage_counts_only_if_nothing_beneath_it_has_any(db, chats, total):
    trace = Trace()
    trace.agent("agent", tokens=(500, 2))
    for number, tokens in enumerate(chats):
        trace.chat(f"chat {number}", "agent", (number, number + 1), tokens=tokens)
    db.send(trace.spans)
    assert db.column("SELECT input_tokens FROM conversations") == [total]


def test_nested_model_spans_are_one_call(db):
    trace = Trace()
    trace.agent("agent")
    trace.chat("framework", "agent", (1, 4), given=[user("Hi")], tokens=(9, 3))
    trace.chat("client", "framework", (2, 3), reply=assistant("Hello"), tokens=(9, 3))
    db.send(trace.spans)
    assert db.tuples("SELECT llm_call_count, input_tokens, user_text, assistant_text FROM turns") == [
        (1, 9, "Hi", "Hello")
    ]


def test_a_failed_tool_is_counted_and_a_failed_last_call_fails_the_turn(db):
    for label, error in [("good", None), ("bad", "overloaded")]:
        trace = Trace(label)
        trace.agent(label)
        trace.tool("tool", label, (1, 2), error="timed out")
        trace.chat("chat", label, (3, 4), error=error)
        db.send(trace.spans)
    assert db.tuples("SELECT agent_name, status, error, error_count FROM turns ORDER BY 1") == [
        ("bad", "error", "overloaded", 2),
        ("good", "ok", None, 1),
    ]


def test_the_same_words_said_twice_are_two_messages(db):
    db.send(turn("one", 0, [], "continue", "ok", "c"))
    db.send(turn("two", 1, [user("continue"), assistant("ok")], "continue", "ok", "c"))
    assert db.tuples("SELECT turn_id, text FROM messages ORDER BY turn_id, position") == [
        ("one", "continue"),
        ("one", "ok"),
        ("two", "continue"),
        ("two", "ok"),
    ]
    assert db.value("SELECT count(*) FROM contexts WHERE turn_id = 'two'") == 3


def test_a_fork_is_found_when_its_ancestor_arrives_last(db):
    first, second = [user("1"), assistant("a")], [user("2"), assistant("b")]
    db.send(turn("fork", 5, first + second, "3", "c", "branch"))
    db.send(turn("one", 0, [], "1", "a", "trunk") + turn("two", 1, first, "2", "b", "trunk"))
    assert db.tuples("SELECT conversation_id, forked_from, forked_at_turn_id FROM conversations ORDER BY 1") == [
        ("branch", "trunk", "two"),
        ("trunk", None, None),
    ]


def test_a_shared_few_shot_prefix_is_context_and_no_fork(db):
    examples = [user("2+2"), assistant("4")]
    db.send(turn("one", 0, examples, "3+3", "6", "a") + turn("two", 1, examples, "4+4", "8", "b"))
    assert db.column("SELECT forked_from FROM conversations") == [None, None]
    assert db.column("SELECT text FROM messages ORDER BY text") == ["3+3", "4+4", "6", "8"]


def test_unreadable_content_costs_neither_its_span_nor_its_batch(db):
    trace = Trace()
    trace.chat("odd", tokens=(3, 4), more={"gen_ai.input.messages": json.dumps([7, {"parts": 5}, None])})
    db.send(trace.spans + turn("good", 5, [], "Hi", "Hello"))
    assert db.column("SELECT input_tokens FROM turns ORDER BY started_at") == [3, 10]


def test_a_turn_cannot_continue_what_a_longer_turn_said_only_later(db):
    spans = turn("between", 5, [user("Then"), assistant("Late")], "So?", "Well")
    for label, start, prompt, answer in [("one", 0, "First", "Early"), ("two", 9, "Then", "Late")]:
        trace = Trace(label)
        trace.agent(label, at=(start, start + 1), conversation="x", call="shared")
        trace.chat("chat", label, (start, start + 1), [user(prompt)], assistant(answer))
        spans += trace.spans
    db.send(spans)
    assert db.column("SELECT turn_count FROM conversations") == [1, 1]
