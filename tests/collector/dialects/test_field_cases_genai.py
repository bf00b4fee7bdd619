"""Inputs that have broken other trace viewers."""

import base64
import json
from itertools import permutations

import pytest
from genai_prices import Usage, calc_price

from tests.support.otlp import Trace, assistant, said, turn, user


def test_an_agents_total_is_not_added_to_its_calls_in_any_order(db):
    for number, order in enumerate(permutations(range(3))):
        trace = Trace(f"order {number}")
        trace.agent("agent", tokens=(113, 2))
        trace.chat("one", "agent", (1, 2), tokens=(56, 1))
        trace.chat("two", "agent", (3, 4), tokens=(57, 1))
        for index in order:
            db.send([trace.spans[index]])
    assert db.column("SELECT input_tokens FROM turns") == [113] * 6


def test_an_agents_running_total_is_not_the_turns(db):
    for start, own, running in [(0, 51, 51), (20, 52, 103)]:
        trace = Trace(f"at {start}")
        trace.agent("agent", at=(start, start + 5), conversation="c", tokens=(running, 1))
        trace.chat("chat", "agent", (start + 1, start + 2), tokens=(own, 1))
        db.send(trace.spans)
    assert db.column("SELECT input_tokens FROM turns ORDER BY turn_index") == [51, 52]


@pytest.mark.parametrize("sent", [130_213, 5])
def test_cached_tokens_are_part_of_the_input_whether_or_not_the_sender_added_them(db, sent):
    cache = {"gen_ai.usage.cache_read.input_tokens": 128_955, "gen_ai.usage.cache_write.input_tokens": 1_253}
    db.send(
        turn("t", 0, [], "Hi", "Hello", tokens=(sent, 9), more={"gen_ai.request.model": "claude-sonnet-4-5", **cache})
    )
    usage = Usage(input_tokens=130_213, output_tokens=9, cache_read_tokens=128_955, cache_write_tokens=1_253)
    price = float(calc_price(usage, "claude-sonnet-4-5").total_price)
    assert db.tuples("SELECT input_tokens, cost_usd FROM turns") == [(130_213, pytest.approx(price))]


def test_a_count_is_a_number_however_it_was_sent_or_else_unknown(db):
    trace = Trace()
    for start, tokens in enumerate([(1, 0), None, (1, "12"), (1, "n/a"), (1, 7.0), (1, -1)]):
        trace.chat(f"chat {start}", at=(start, start + 1), tokens=tokens)
    db.send(trace.spans)
    assert db.column("SELECT output_tokens FROM llm_calls ORDER BY started_at") == [0, None, 12, None, 7, None]


def test_spans_that_are_their_own_ancestors_are_shown(db):
    trace = Trace()
    trace.agent("itself", "itself", (0, 1))
    trace.agent("one", "other", (2, 5))
    trace.chat("other", "one", (3, 4), [user("Hi")], assistant("Hello"))
    db.send(trace.spans)
    assert db.tuples("SELECT agent_name, user_text FROM turns ORDER BY started_at") == [("itself", None), ("one", "Hi")]


def test_a_span_that_ends_before_it_starts_has_no_duration(db):
    trace = Trace()
    trace.chat("chat", at=(5, 2))
    db.send(trace.spans)
    assert db.column("SELECT duration_ms FROM llm_calls UNION ALL SELECT duration_ms FROM turns") == [None, None]


def test_messages_that_were_cut_off_are_shown_raw_and_the_setting_is_named(db):
    left = json.dumps([user("A long question")])[:-12]
    db.send(turn("t", 0, [], "", "Hello", "c", more={"gen_ai.input.messages": left}))
    assert db.tuples("SELECT user_text, assistant_text, input_tokens FROM turns") == [(left, "Hello", 10)]
    assert json.loads(db.value("SELECT parts FROM messages WHERE role = 'user'"))[0]["cut"] is True
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in db.value("SELECT hints FROM turns")


def test_an_agents_cut_off_account_does_not_replace_what_its_calls_said(db):
    trace = Trace()
    cut = {"gen_ai.input.messages": '[{"role": "us', "gen_ai.output.messages": '[{"role": "assi'}
    trace.agent("agent", more=cut)
    trace.chat("chat", "agent", given=[user("Hi")], reply=assistant("Hello"))
    db.send(trace.spans)
    assert db.column("SELECT text FROM messages ORDER BY position") == ["Hi", "Hello"]


@pytest.mark.parametrize(("escaped", "shown"), [(r"\u4f60\u597d", "你好"), (r"\ud83e", "\ufffd"), (r"\u0000", "\0")])
def test_escapes_inside_messages_are_read(db, escaped, shown):
    given = json.dumps([user("<HERE>")]).replace("HERE", escaped)
    db.send(turn("t", 0, [], "", "Hello", more={"gen_ai.input.messages": given}))
    assert db.column("SELECT user_text FROM turns") == [f"<{shown}>"]


def test_a_bare_nan_in_a_tools_values_is_stored_as_valid_json(db):
    trace = Trace()
    trace.agent("agent")
    trace.tool("measure", "agent", arguments={"x": float("nan")}, result='{"y": NaN}')
    db.send(trace.spans)
    assert db.tuples("SELECT arguments, result FROM tool_calls") == [('{"x":"NaN"}', '{"y":"NaN"}')]


def test_a_replayed_image_is_stored_once_and_is_no_part_of_the_text(db):
    image = {"type": "blob", "mime_type": "image/png", "content": base64.b64encode(bytes(500_000)).decode()}
    trace = Trace()
    trace.agent("agent", at=(0, 20))
    for number in range(10):
        trace.chat(f"chat {number}", "agent", (number, number + 1), [user("Look", image)], assistant("Hm"))
    db.send(trace.spans)
    assert db.column("SELECT text FROM messages WHERE role = 'user'") == ["Look"]
    assert db.value("SELECT sum(length(piece)) FROM facts.pieces") == pytest.approx(len(image["content"]), rel=0.01)


@pytest.mark.parametrize("key", ["response", "result"])
def test_a_tool_result_is_read_under_either_key(db, key):
    call, result = {"type": "tool_call", "id": "1", "name": "add"}, {"type": "tool_call_response", "id": "1", key: "4"}
    trace = Trace()
    trace.agent("agent")
    trace.chat("first", "agent", (1, 2), [user("2+2")], assistant(call))
    trace.tool("add", "agent", (2, 3))
    trace.chat("second", "agent", (3, 4), [user("2+2"), assistant(call), said("user", result)], assistant("Four"))
    db.send(trace.spans)
    assert db.tuples("SELECT tool_call_id, result FROM tool_calls") == [("1", "4")]
    assert db.column("SELECT role FROM messages ORDER BY position") == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    ("marker", "spelling"),
    [
        ({"llm.request.type": "chat"}, "gen_ai.prompt.{}."),
        ({"openinference.span.kind": "LLM"}, "llm.input_messages.{}.message."),
    ],
)
def test_flattened_messages_are_in_the_order_of_their_numbers(db, marker, spelling):
    flat = {}
    for number in sorted(range(12), key=str):
        prefix = spelling.format(number)
        flat |= {f"{prefix}role": "user" if number % 2 else "assistant", f"{prefix}content": str(number)}
    trace = Trace()
    trace.span("call", attributes=marker | flat)
    db.send(trace.spans)
    assert db.column("SELECT text FROM contexts ORDER BY position") == [str(number) for number in range(12)]
    assert db.column("SELECT user_text FROM turns") == ["11"]


@pytest.mark.parametrize(
    ("field", "setting"),
    [
        ("dropped_attributes_count", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        ("dropped_events_count", "OTEL_SPAN_EVENT_COUNT_LIMIT"),
    ],
)
def test_a_turn_names_the_limit_that_its_spans_ran_into(db, field, setting):
    chat, agent = turn("t", 0, [], "Hi", "Hello", "c")
    setattr(chat, field, 3)
    db.send([chat, agent])
    [hint] = json.loads(db.value("SELECT hints FROM turns"))
    assert setting in hint
