"""What producers send that the recordings do not show."""

import json
import re
from collections import defaultdict
from contextlib import closing

import pytest

from tests.support.assistants import telemetry
from tests.support.otlp import Trace, assistant, logs_request, spans_request, turn, user
from tests.support.recordings import RECORDINGS, batches
from turnscope_collector.access.local import StoreReader
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.common.messages import MessageReader
from turnscope_collector.dialects.registry import DIALECTS, is_content, read_step
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store

ADK = "gcp.vertex.agent"
OPENAI_AGENTS = "openinference.instrumentation.openai_agents"
LANGCHAIN = "openinference.instrumentation.langchain"


def turns_of(batch, conversation_attribute=None):
    logs, traces = defaultdict(list), defaultdict(dict)
    for log in sorted(batch.logs, key=lambda log: log.order):
        logs[log.span_id].append(log)
    for span in batch.spans:
        traces[span.trace_id][span.span_id] = read_step(span, logs[span.span_id], conversation_attribute)
    return sorted((each for item in traces.items() for each in assemble(*item)), key=lambda each: each.start_ns)


def sent(trace, scope="tests", logs=()):
    spans = decode_protobuf(spans_request(trace.spans, scope), "traces").spans
    return Batch(spans, decode_protobuf(logs_request(logs), "logs").logs)


def transcript(segment):
    return [(each.message.role, each.place.depth, each.message.text) for each in segment.messages]


def openinference(kind, prompt=None, answer=None, **more):
    attributes = {"openinference.span.kind": kind, **{key.replace("_", "."): value for key, value in more.items()}}
    for side, role, words in [("input", "user", prompt), ("output", "assistant", answer)]:
        if words:
            attributes |= {f"llm.{side}_messages.0.message.role": role, f"llm.{side}_messages.0.message.content": words}
    return attributes


def test_every_dialect_has_a_recording():
    spans = [span for name in RECORDINGS for batch in batches(name) for span in batch.spans]
    spans += telemetry("claude-code/fork").spans
    # The exporter's own tests run it live, and Spring AI and Monocle have only synthetic cases.
    assert {read_step(span).producer for span in spans} == {dialect.name for dialect in DIALECTS} - {
        "turnscope",
        "spring-ai",
        "monocle",
    }


def test_our_own_exporter_is_advised_of_its_own_setting():
    trace = Trace()
    trace.agent("agent", conversation="c")
    trace.chat("chat", "agent")
    [segment] = turns_of(decode_protobuf(spans_request(trace.spans, scope="turnscope"), "traces"))
    assert (segment.producer, "include_content=True" in segment.hints[0]) == ("turnscope", True)


def test_every_framework_gives_the_same_dialogue_for_the_same_script():
    def dialogue(name):
        # The tenth turn reaches a second agent, which each framework does in its own way.
        return [
            [(each.message.role, part) for each in segment.messages for part in map(essence, each.message.parts)]
            for segment in turns_of(Batch.joined(batches(name)))[:9]
        ]

    def essence(part):
        # Each framework words a tool's failure itself.
        response = part.get("response") if part.get("id") != "call_8_0" else None
        return part["type"], part.get("content"), part.get("id"), part.get("arguments"), response

    first, *others = [dialogue(name) for name in RECORDINGS if name.startswith("help-desk")]
    assert sum(map(len, first)) == 34
    assert others == [first] * 6


def test_what_is_left_without_the_content_keys_holds_no_word_of_the_conversation():
    for name in [name for name in RECORDINGS if name.startswith(("help-desk", "google", "open", "strands", "vercel"))]:
        batch = Batch.joined(batches(name))
        records = [*batch.spans, *batch.logs, *(event for span in batch.spans for event in span.events)]
        leaks = {
            key
            for record in records
            for key, value in record.attributes.items()
            if not is_content(key) and any(word in str(value) for word in ("Paris", "INV-77", "Solaris", "help desk"))
        }
        assert leaks == set(), name


@pytest.mark.parametrize(
    ("recording", "setting"),
    [
        ("parallel-tools", "InstrumentationSettings(include_content=True)"),
        ("weave-without-content", "Conversation with include_content=True"),
        ("langgraph-openinference", "OPENINFERENCE_HIDE_INPUTS"),
        ("openllmetry-openai-legacy", "TRACELOOP_TRACE_CONTENT"),
        ("vercel-ai-v6", "recordInputs"),
        ("vercel-ai", "recordInputs"),
        ("strands", "gen_ai_unredacted_attributes"),
        ("google-adk", "CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
        ("agent-framework", "enable_sensitive_data=True"),
        ("otel-openai-v2-logs", "CAPTURE_MESSAGE_CONTENT=span_only"),
    ],
)
def test_a_turn_without_content_names_its_producers_setting(recording, setting):
    batch = Batch(Batch.joined(batches(recording)).spans)
    for span in batch.spans:
        span.events, span.attributes = [], {key: value for key, value in span.attributes.items() if not is_content(key)}
    assert {setting in hint for segment in turns_of(batch) for hint in segment.hints or [""]} == {True}


def test_only_turns_that_lack_something_have_hints():
    assert not any(each.hints for each in turns_of(Batch.joined(batches("google-adk-legacy"))))
    [hint] = turns_of(Batch.joined(batches("agent-framework-no-id")))[0].hints
    assert "gen_ai.conversation.id" in hint


def test_placeholders_for_withheld_words_do_not_link_conversations():
    trace = Trace()
    trace.span("call", attributes=openinference("LLM", "__REDACTED__", "__REDACTED__"))
    [segment] = turns_of(sent(trace))
    assert (segment.user_text, segment.offers) == (None, [])


def test_the_users_own_attribute_beats_every_other_id_wherever_it_is(tmp_path):
    above = Trace("above")
    above.span("POST /chat", attributes={"ticket": 41})
    above.agent("agent", "POST /chat", conversation="random")
    inside = turn("inside", 20, [], "Hi", "Hello", "random", more={"ticket": "42"})
    without = turn("without", 30, [], "Ho", "Hello", "its own")
    with closing(Store(tmp_path / "own.duckdb", Rules(None, "ticket"))) as store:
        store.add(decode_protobuf(spans_request(above.spans + inside + without), "traces"))
        found = StoreReader(store).sql("SELECT conversation_id FROM turns ORDER BY started_at", ())
    assert found.column(0).to_pylist() == ["41", "42", "its own"]
    assert [each.conversation_id for each in turns_of(sent(above), "service.name")] == ["tests"]


@pytest.mark.parametrize(
    "body",
    [
        lambda fields: {"body": fields},
        lambda fields: {"body": json.dumps(fields)},
        lambda fields: {"attributes": {"gen_ai.event.content": json.dumps(fields)}},
    ],
)
def test_a_message_event_is_read_wherever_its_body_is(body):
    trace = Trace()
    trace.chat("chat")
    logs = [
        trace.log("chat", 1, event_name="gen_ai.user.message", **body({"content": "Hi"})),
        trace.log("chat", 2, event_name="gen_ai.choice", **body({"message": {"content": "Hello"}})),
        trace.log("chat", 3, "An ordinary log line"),
    ]
    assert transcript(*turns_of(sent(trace, logs=logs))) == [("user", 0, "Hi"), ("assistant", 0, "Hello")]


@pytest.mark.parametrize(
    "spelled",
    [
        [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "add", "arguments": '{"n": 2}'}}]},
            {"role": "tool", "tool_call_id": "1", "content": "4"},
        ],
        [
            {"type": "function_call", "call_id": "1", "name": "add", "arguments": '{"n": 2}'},
            {"type": "function_call_output", "call_id": "1", "output": "4"},
        ],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "add", "input": {"n": 2}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "4"}]},
        ],
        [
            {"role": "model", "parts": [{"function_call": {"id": "1", "name": "add", "args": {"n": 2}}}]},
            {"role": "user", "parts": [{"function_response": {"id": "1", "response": "4"}}]},
        ],
        [
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "add", "input": {"n": 2}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "4"}]}}]},
        ],
    ],
    ids=["openai chat", "openai responses", "anthropic", "gemini", "bedrock"],
)
def test_each_model_apis_tool_exchange_reads_alike(spelled):
    assert [(each.role, each.parts) for each in MessageReader().value(spelled)] == [
        ("assistant", [{"type": "tool_call", "id": "1", "name": "add", "arguments": {"n": 2}}]),
        ("tool", [{"type": "tool_call_response", "id": "1", "response": "4"}]),
    ]


@pytest.mark.parametrize(
    "image",
    [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
        {"inline_data": {"mime_type": "image/png", "data": {"bytesValue": "AAAA"}}},
    ],
)
def test_each_model_apis_image_reads_alike(image):
    [message] = MessageReader().value([{"role": "user", "content": [image]}])
    assert message.parts == [{"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"}]


def test_each_run_inside_one_openai_agents_trace_is_a_turn():
    trace = Trace()
    trace.span("chat loop", at=(0, 9), attributes=openinference("AGENT"))
    for start, prompt in [(1, "One"), (5, "Two")]:
        at = (start, start + 1)
        trace.span(f"run {start}", "chat loop", at, openinference("CHAIN"))
        trace.span(f"agent {start}", f"run {start}", at, openinference("AGENT", agent_name="helper"))
        trace.span(f"call {start}", f"agent {start}", at, openinference("LLM", prompt, "Done"))
    assert [each.user_text for each in turns_of(sent(trace, OPENAI_AGENTS))] == ["One", "Two"]


def test_a_chains_own_input_is_the_prompt_and_a_chain_with_no_model_is_no_turn():
    trace = Trace()
    trace.span("rag", at=(0, 3), attributes=openinference("CHAIN", input_value='{"question": "Why?"}'))
    trace.span("model", "rag", (1, 2), openinference("LLM", "Given these documents, answer: Why?", "Because"))
    trace.span("parser", at=(4, 5), attributes=openinference("CHAIN", input_value="1,2", output_value="[1, 2]"))
    assert transcript(*turns_of(sent(trace, LANGCHAIN))) == [("user", 0, "Why?"), ("assistant", 0, "Because")]


@pytest.mark.parametrize(("request_json", "prompt"), [(None, None), ('[{"role": "user", "content": "New"}]', "New")])
def test_an_old_prompt_does_not_pass_for_one_that_the_attribute_limit_dropped(request_json, prompt):
    trace = Trace()
    trace.span("call", attributes=openinference("LLM", "Old", input_value=request_json)).dropped_attributes_count = 9
    assert [each.user_text for each in turns_of(sent(trace))] == [prompt]


def test_a_pipeline_that_says_nothing_itself_has_its_agents_prompt_and_answer():
    trace = Trace()
    trace.agent("pipeline")
    trace.agent("writer", "pipeline", (1, 4))
    trace.chat("write", "writer", (2, 3), [user("A poem")], assistant("Draft"))
    trace.agent("editor", "pipeline", (5, 8))
    relayed = user("For context:", "[writer] said: Draft")
    trace.chat("edit", "editor", (6, 7), [user("A poem"), relayed], assistant("Final"))
    [segment] = turns_of(sent(trace, ADK))
    assert (segment.agent_name, segment.user_text, segment.assistant_text) == ("pipeline", "A poem", "Final")
    assert transcript(segment) == [("user", 0, "A poem"), ("assistant", 1, "Draft"), ("assistant", 1, "Final")]


@pytest.mark.parametrize("holder", ["triage", "first"])
def test_an_agent_that_was_handed_the_turn_answers_it_though_its_span_is_nested(holder):
    trace = Trace()
    trace.agent("triage")
    trace.chat("first", "triage", (1, 2), [user("My bill")], assistant("One moment"))
    trace.tool("transfer_to_agent", holder, (2, 3), {"agent_name": "billing"})
    trace.agent("billing", holder, (4, 8))
    trace.chat("second", "billing", (5, 6), [user("My bill")], assistant("Refunded"))
    [segment] = turns_of(sent(trace, ADK))
    assert transcript(segment) == [("user", 0, "My bill"), ("assistant", 0, "One moment"), ("assistant", 0, "Refunded")]


def test_a_strands_turn_that_failed_at_once_does_not_get_the_running_total():
    trace = Trace()
    trace.agent("agent", tokens=(770, 58))
    trace.chat("chat", "agent", error="overloaded")
    assert [each.usage.input_tokens for each in turns_of(sent(trace, "strands.telemetry.tracer"))] == [None]


def test_a_lone_model_call_has_the_session_that_openllmetry_associated_with_it():
    trace = Trace()
    trace.chat("chat", more={"traceloop.association.properties.chat_id": "c"})
    assert [each.conversation_id for each in turns_of(sent(trace))] == ["c"]


def test_a_remote_agent_joins_the_run_that_called_it_though_the_spans_between_are_lost():
    trace = Trace()
    trace.span("POST /agents", at=(0, 10))
    trace.agent("gateway", "POST /agents", (1, 9))
    trace.agent("remote", "lost", (2, 8), conversation="c")
    trace.chat("chat", "remote", (3, 4), [user("Hi")], assistant("Hello"))
    [segment] = turns_of(sent(trace))
    assert (segment.conversation_id, segment.user_text, segment.assistant_text) == ("c", "Hi", "Hello")


@pytest.mark.slow
@pytest.mark.parametrize("recording", [name for name in RECORDINGS if re.search("help-desk|legacy|v6|responses", name)])
def test_turns_with_no_id_are_linked_by_history_or_response_ids_latest_first(db, recording):
    batch = Batch.joined(batches(recording))
    for record in [*batch.spans, *batch.logs]:
        record.attributes = {
            key: re.sub(r"(desk|trip)-\d+", "", value) if type(value) is str else value
            for key, value in record.attributes.items()
        }
    db.store.add(Batch(logs=batch.logs))
    for trace_id in dict.fromkeys(span.trace_id for span in reversed(batch.spans)):
        db.store.add(Batch([span for span in batch.spans if span.trace_id == trace_id]))
    found = db.tuples("SELECT length(conversation_id), turn_count FROM conversations ORDER BY started_at")
    assert found == ([(16, 10), (16, 2)] if "help-desk" in recording else [(16, 3), (16, 1)])
