"""What `list` and `status` say of traffic that gives no turn, or no words."""

import json

import pytest

from tests.support.otlp import Trace, logs_request, spans_request, turn
from turnscope_collector.assembly.hints import unread_span
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects.registry import read_step

CLIENT = 3
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.output_tokens": 1}


def batch(name, attributes, scope="acme.tracing"):
    span = Trace(name).span(name, attributes=attributes)
    span.kind = CLIENT
    return decode_protobuf(spans_request([span], scope, {"service.name": "shop"}), "traces")


def hint(*arguments):
    [span] = batch(*arguments).spans
    step = read_step(span)
    if turns := assemble(span.trace_id, {span.span_id: step}):
        return turns[0].hints[0]
    return (unread := unread_span([step])) and unread.why_no_turn


@pytest.mark.parametrize(
    ("name", "attributes", "said"),
    [
        ("ask", {"acme.llm.model": "m", "acme.llm.blob": "x"}, "look like model calls"),
        ("work", {"acme.input_tokens": 5, "acme.prompt": "Hi"}, "look like model calls"),
        ("Sequence", {"traceloop.span.kind": "task", "traceloop.entity.input": "1"}, "none is a model call"),
        ("POST", {"url.full": "https://example.test/v1/chat/completions"}, "Only the HTTP requests"),
    ],
)
def test_spans_that_look_like_llm_traffic_say_why_they_gave_no_turn(name, attributes, said):
    assert said in hint(name, attributes)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("GET", {"url.full": "https://example.test/cars", "gen_ai.conversation.id": "c"}),
        ("SELECT", {"db.statement": "SELECT prompt FROM llm_logs", "orm.model": "Prompt"}),
        ("price a car", {"car.model": "T", "request.body": "{}"}),
        ("queue", {"gen_ai.conversation.id": "c"}),
        ("create_agent a", {"gen_ai.operation.name": "create_agent", "gen_ai.request.model": "m"}),
    ],
)
def test_ordinary_spans_get_no_hint(name, attributes):
    assert hint(name, attributes) is None


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"gen_ai.input.messages_ref": "s3://bucket/1.json"}, "by reference, in gen_ai.input.messages_ref"),
        ({"acme.dialogue": "<u>Where is my order?</u>"}, "seem to be in acme.dialogue"),
        ({"acme.dialogue": json.dumps(["私の注文はどこですか"])}, "seem to be in acme.dialogue"),
        ({"gen_ai.tool.definitions": '[{"description": "Finds an order by id"}]'}, "No message content was recorded"),
    ],
)
def test_content_is_said_to_be_off_only_if_none_was_sent(attributes, said):
    assert said in hint("chat", CHAT | attributes)


@pytest.mark.parametrize(
    ("attributes", "scope", "setting"),
    [
        ({"llm.request.type": "chat"}, "opentelemetry.instrumentation.openai.v1", "TRACELOOP_"),
        ({"openinference.span.kind": "LLM"}, "openinference.instrumentation.openai", "OPENINFERENCE_"),
        ({}, "opentelemetry.util.genai", "OTEL_INSTRUMENTATION_"),
    ],
)
def test_a_setting_is_named_only_to_the_product_that_has_it(attributes, scope, setting):
    assert setting in hint("chat", CHAT | attributes, scope)
    assert "in the instrumentation that sent them" in hint("chat", CHAT | attributes)


def test_a_tools_result_does_not_hide_that_the_calls_have_no_words(db):
    trace = Trace()
    db.send([trace.agent("agent"), trace.chat("chat", "agent"), trace.tool("clock", "agent", result="09:00")])
    assert "No message content" in db.value("SELECT hints FROM turns")


def test_list_and_status_name_the_sender_and_what_to_do(receiver, command):
    def told(name):
        outcome = command(name, "--db", receiver.store.path)
        return outcome.out + outcome.err

    add = receiver.store.add
    add(decode_protobuf(logs_request([Trace().log("a", body="Hi")]), "logs"))
    assert "1 log record arrived, but no spans" in told("list")
    add(batch("GET", {}))
    assert "1 span arrived, but none is GenAI. Sent by shop." in told("list")
    add(batch("ask", {"acme.llm.model": "m"}))
    unread = "1 trace from shop (acme.tracing) gave no turn. Its spans look like model calls"
    assert told("list").startswith(unread)
    add(batch("chat", CHAT))
    add(decode_protobuf(spans_request(turn("t", 0, [], "Hi", "Hello")), "traces"))
    listed, status = told("list"), told("status")
    assert unread in listed
    assert unread in status
    assert "Turns from shop (genai) have no words. No message content" in listed
    assert "that sent them. Sent by shop." in status


def test_a_trace_stops_being_unread_once_it_has_a_turn(db):
    trace = Trace()
    db.send([trace.span("POST", "chat", attributes={"acme.llm.model": "m"})])
    assert db.column("SELECT service_name FROM unread_traces") == ["tests"]
    db.send([trace.chat("chat")])
    assert db.rows("FROM unread_traces") == []
