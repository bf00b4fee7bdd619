"""Jaeger's JSON, the console exporter's output, snake_case OTLP and lists of chat messages."""

import io
import json

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode

from tests.support.otlp import spans_request, turn
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.importing.formats import chat_spans
from turnscope_collector.importing.formats.registry import read_document
from turnscope_collector.importing.splitting import entries
from turnscope_collector.privacy.options import Privacy
from turnscope_schemas.errors import InvalidInputError

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "rain"},
    {"role": "assistant", "content": "Wet."},
    {"role": "user", "content": "Thanks"},
    {"role": "assistant", "content": "Welcome."},
]
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}
ANTHROPIC = {
    "system": "Be brief.",
    "messages": [
        OPENAI[1],
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "rain"}]},
        *OPENAI[4:],
    ],
}
TURNS = "SELECT turn_index, status, user_text, assistant_text, llm_call_count FROM turns ORDER BY started_at"


def load(db, text):
    bodies = [entry.body for entry in entries(io.BufferedReader(io.BytesIO(text.encode())))]
    outcome = store_bundle(db.store, Bundle(bodies, Privacy()))
    assert outcome.faults == []
    return outcome.new_spans


def lines(documents):
    return "".join(json.dumps(document) + "\r\n" for document in documents)


def test_snake_case_json_reads_as_protobuf_does(db):
    body = spans_request(turn("t", 0, [], "Hi", "Hello", more={"some_list": [1.5, True], "some_map": {"a_b": 1}}))
    text = MessageToJson(ExportTraceServiceRequest.FromString(body), preserving_proto_field_name=True)
    assert decode_json(text) == decode_protobuf(body, "traces")
    assert load(db, text) == 2


def test_jaegers_tags_become_the_fields_that_they_stand_for():
    def tags(values):
        return [{"key": key, "type": kind, "value": value} for key, (kind, value) in values.items()]

    span = {
        "traceID": "abc",
        "spanID": "2",
        "operationName": "chat",
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "abc", "spanID": "7"},
            {"refType": "CHILD_OF", "traceID": "abc", "spanID": "1"},
        ],
        "startTime": 5,
        "duration": 2,
        "tags": tags(
            {
                "span.kind": ("string", "client"),
                "error": ("bool", True),
                "otel.status_description": ("string", "refused"),
                "otel.library.name": ("string", "scope"),
                "large": ("int64", str(2**60)),
            }
        ),
        "logs": [{"timestamp": 6, "fields": tags({"event": ("string", "exception"), "n": ("float64", 1)})}],
        "processID": "p1",
        "warnings": None,
    }
    trace = {"traceID": "abc", "spans": [span], "processes": {"p1": {"serviceName": "shop", "tags": None}}}
    [read] = read_document({"data": [trace]}).spans
    assert read_document(trace).spans == [read]
    assert (read.trace_id, read.parent_span_id) == ("abc".zfill(32), "1".zfill(16))
    assert (read.kind, read.start_ns, read.end_ns) == (3, 5_000, 7_000)
    assert (read.status_code, read.status_message, read.attributes) == (2, "refused", {"large": 2**60})
    assert (read.origin.scope_name, read.origin.resource) == ("scope", {"service.name": "shop"})
    assert [(event.name, event.time_ns, event.attributes) for event in read.events] == [("exception", 6_000, {"n": 1})]
    assert [link["span_id"] for link in read.details["links"]] == ["7".zfill(16)]
    with pytest.raises(InvalidInputError, match=r"Jaeger's JSON.*startTime"):
        read_document(trace | {"spans": [span | {"startTime": "noon"}]})


def test_the_console_exporters_output_is_read_from_among_a_programs_own(db):
    printed = io.StringIO()
    provider = TracerProvider(resource=Resource({"service.name": "shop"}))
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))
    tracer = provider.get_tracer("tests")
    print("Starting…\n{'a': 'dict'}", file=printed)
    with tracer.start_as_current_span("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent"}) as agent:
        said = json.dumps(OPENAI[1:2])
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": said, "gen_ai.usage.input_tokens": 7}
        with tracer.start_as_current_span("chat", kind=SpanKind.CLIENT, attributes=attributes) as call:
            call.set_status(StatusCode.ERROR, "refused")
        print('{"own": "JSON"}\nThe answer:', end=" ", file=printed)
    ids = {name: f"0x{getattr(agent.context, name):0{size}x}" for name, size in (("trace_id", 32), ("span_id", 16))}
    log = {"body": {"a": [1]}, "severity_number": "<SeverityNumber.INFO: 9>", "timestamp": "2026-01-01T00:00:00Z"}
    print(json.dumps(log | ids, indent=4), "\nDone.", file=printed)
    assert load(db, printed.getvalue()) == 2
    assert db.tuples("SELECT user_text, input_tokens, service_name FROM turns") == [("Weather?", 7, "shop")]
    assert db.column("SELECT error FROM llm_calls") == ["refused"]
    assert db.tuples("SELECT span_id, body FROM logs") == [(ids["span_id"][2:], '{"a":[1]}')]


@pytest.mark.parametrize(
    "text",
    [json.dumps(OPENAI, indent=2), lines([{"messages": OPENAI}]), lines(OPENAI), json.dumps([ANTHROPIC])],
    ids=["array", "a conversation a line", "a message a line", "Anthropic's"],
)
def test_chat_messages_become_turns_once(db, text):
    assert (load(db, text), load(db, text)) == (6, 0)
    assert db.tuples(TURNS) == [(1, "ok", "Weather?", "Wet.", 2), (2, "ok", "Thanks", "Welcome.", 1)]
    assert db.tuples("SELECT tool_name, arguments, result FROM tool_calls") == [("weather", '{"city":"Oslo"}', "rain")]
    assert set(db.column("SELECT text FROM contexts WHERE role = 'system'")) == {"Be brief."}


def test_conversations_that_open_alike_stay_apart(db):
    start = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    load(db, lines({"conversations": [*start, {"from": "human", "value": word}]} for word in "ab"))
    query = "SELECT list(user_text ORDER BY turn_index) FROM turns GROUP BY conversation_id ORDER BY 1"
    assert db.column(query) == [["Hi", "a"], ["Hi", "b"]]


def test_a_log_of_messages_keeps_its_ids_and_times_and_may_grow(db):
    log = [
        {"session_id": "a", "role": "User ", "content": "Hi", "timestamp": "2026-01-01T01:00:00+01:00"},
        {"session_id": "b", "role": "user", "content": "Ho", "created_at": 1_767_225_601},
        {"session_id": "a", "role": "bot", "content": "Hello", "createdAt": 1_767_225_602_000},
        {"session_id": "a", "role": "user", "content": "Bye", "timestamp": "soon"},
    ]
    assert (load(db, lines(log[:3])), load(db, lines(log))) == (3, 1)
    query = "SELECT conversation_id, user_text, assistant_text, epoch(ended_at)::BIGINT % 60 FROM turns ORDER BY 1, 2"
    assert db.tuples(query) == [("a", "Bye", None, 2), ("a", "Hi", "Hello", 2), ("b", "Ho", None, 1)]
    assert load(db, lines([log[0], log[2] | {"content": "Good day"}])) == 1


def test_a_long_conversation_is_not_replayed_in_full_and_reads_the_same(db, monkeypatch):
    monkeypatch.setattr(chat_spans, "MOST_REPLAYED_BYTES", 500)
    said = [{"role": role, "content": f"{role} {n}"} for n in range(20) for role in ("user", "assistant")]
    load(db, json.dumps(said))
    assert db.tuples(TURNS) == [(n + 1, "ok", f"user {n}", f"assistant {n}", 1) for n in range(20)]
    assert db.value("SELECT count(*) FROM contexts") < 60


def test_the_openai_export_comes_back_as_it_went(db, command, default_samples, tmp_path):
    def exported(*where):
        command("export", "--all", "--format", "openai", "-o", path := tmp_path / f"{len(where)}.jsonl", *where)
        return sorted(path.read_text("utf-8").splitlines())

    first = exported()
    load(db, "\n".join(first))
    db.close()
    assert len(first) > 10
    assert exported("--db", db.path) == sorted(set(first))
