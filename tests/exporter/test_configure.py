import pytest
from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.test import TestModel

import turnscope
from tests.support.database import Reading
from turnscope.conversation import agent_name_override


def stored(receiver):
    assert turnscope.flush()
    return Reading(receiver.reader)


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_spans_and_log_records_arrive_whole(receiver, protocol):
    endpoint = receiver.endpoints[protocol == "grpc"]
    turnscope.configure(service_name="shop", endpoint=endpoint, protocol=protocol, headers={"X-Team": "a"})
    with trace.get_tracer("app").start_as_current_span("long", attributes={f"m.{n}": n for n in range(500)}):
        logs.get_logger("app").emit(body="said")
    db = stored(receiver)
    assert db.tuples("SELECT service_name, len(json_keys(attributes)) FROM spans") == [("shop", 500)]
    assert db.value("SELECT count(*) FROM logs JOIN spans USING (span_id)") == 1


def test_the_standard_variables_are_honoured(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", receiver.endpoints.grpc_url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_LOGS_EXPORTER", "none")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "from-variable")
    monkeypatch.setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "2")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
    turnscope.configure()
    trace.get_tracer("app").start_span("s", attributes={"a": 1, "b": 2, "c": 3}).end()
    assert stored(receiver).tuples("SELECT service_name, len(json_keys(attributes)) FROM spans") == [
        ("from-variable", 2)
    ]


def test_a_disabled_sdk_records_nothing_and_breaks_nothing(monkeypatch, receiver):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    turnscope.configure(endpoint=receiver.endpoints.http_url)
    with turnscope.Conversation().start_turn() as turn, turn.start_llm():
        assert turnscope.get_current_turn() is turn
    assert stored(receiver).value("SELECT count(*) FROM spans") == 0


def test_the_applications_provider_is_added_to_and_a_second_call_sends_nothing_twice(sent, receiver, monkeypatch):
    requests, export = [], OTLPSpanExporter.export
    monkeypatch.setattr(OTLPSpanExporter, "export", lambda *given: requests.append(given) or export(*given))
    turnscope.configure(endpoint=receiver.endpoints.http_url)
    turnscope.configure(endpoint=receiver.endpoints.http_url + "/v1/traces")
    turnscope.Conversation().start_turn().end()
    assert stored(receiver).value("SELECT count(*) FROM turns") == len(sent.get_finished_spans()) == 1
    trace.get_tracer_provider().shutdown()
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"endpoint": "localhost:1"}, "address"), ({"protocol": "udp"}, "grpc")]
)
def test_a_wrong_argument_is_explained(arguments, cause):
    with pytest.raises(turnscope.TurnscopeError, match=cause):
        turnscope.configure(**arguments)


def test_a_frameworks_spans_join_the_turn_even_before_it_ends(receiver):
    turnscope.configure(endpoint=receiver.endpoints.http_url)
    turn = turnscope.Conversation(conversation_id="c", attributes={"team": "a"}).start_turn(user_message="Hi.")
    trace.get_tracer("client").start_span("chat m", attributes={"gen_ai.operation.name": "chat"}).end()
    assert stored(receiver).tuples("SELECT conversation_id, status FROM turns") == [("c", "incomplete")]
    with agent_name_override("renamed"):
        Agent(TestModel(), name="inner", capabilities=[Instrumentation()]).run_sync("Help.")
    turn.end()
    db = stored(receiver)
    assert db.tuples("SELECT conversation_id, status, llm_call_count FROM turns") == [("c", "ok", 2)]
    assert db.column("SELECT agent_name FROM agent_runs WHERE depth = 1") == ["renamed"]
    assert set(db.column("SELECT attributes ->> 'team' FROM spans")) == {"a"}
