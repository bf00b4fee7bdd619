import asyncio
import json
import random
from contextlib import closing

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.database import Database
from tests.support.faulty_agents import STORIES, Stage
from tests.support.otlp import assistant, said, user
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch

ASK = assistant({"type": "tool_call", "id": "call_1", "name": "look_up", "arguments": {}})
RESULT = said("tool", {"type": "tool_call_response", "id": "call_1", "name": "look_up", "response": "shipped"})
HELLO, ANSWER = user("Hello"), assistant("Hi")
GROWING = [[HELLO, *[ANSWER, user("More")] * count] for count in range(4)]


def cached(given, read, written=None, **more):
    names = ("input_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
    return {f"gen_ai.usage.{name}": count for name, count in zip(names, (given, read, written), strict=True)} | more


def instructed(text):
    return {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": text}])}


def marked(message):
    return {**message, "parts": [{**message["parts"][0], "cache_control": {"type": "ephemeral"}}]}


def rounds(*results):
    return [part for text in results for part in (ASK, said("tool", {**RESULT["parts"][0], "response": text}))]


def after_each(tool):
    others = [assistant({**ASK["parts"][0], "name": tool, "arguments": {"line": line}}) for line in range(3)]
    return [part for other in others for part in (other, RESULT, *rounds("All 23 checks have passed."))]


# What Pydantic AI mends or cannot say, as bare calls through the OpenTelemetry SDK: each is a context and attributes.
CALLS = {
    "never_cached": (
        [(given, cached(5000 + 10 * len(given), 0) | instructed("Be brief. " * 2000)) for given in GROWING],
        [(2, "never_cached", None, "the same prefix, by now of 5,050 tokens")],
    ),
    "uncached_twice": ([(given, cached(5000, 0) | instructed("Be brief. " * 2000)) for given in GROWING[:2]], []),
    "billed_for_more_than_the_prompt": ([(given, cached(5000, 0)) for given in GROWING], []),
    "too_short_to_cache": ([(given, cached(900, 0)) for given in GROWING], []),
    "uncached_and_unrelated": ([([user(f"Text {number}")], cached(5000, 0)) for number in range(4)], []),
    "clock_with_no_writes_reported": (
        [(GROWING[n], cached(5000, 0) | instructed(f"Today is 2026-01-0{n + 1}. Be brief.")) for n in range(2)],
        [(2, "cache_miss", "instructions", "The time in the agent's instructions lost up to 5,000")],
    ),
    "moved_cache_marker": (
        [([marked(HELLO)], cached(5000, 0, 5000)), ([HELLO, ANSWER, marked(user("More"))], cached(5100, 0, 5100))],
        [(2, "cache_miss", "unknown", "are unchanged")],
    ),
    "appended_system_message": (
        [
            ([said("system", "Be brief."), HELLO], cached(5000, 0, 5000)),
            ([said("system", "Be brief."), HELLO, ANSWER, said("system", "Hurry."), HELLO], cached(5100, 0, 5100)),
        ],
        [(2, "cache_miss", "unknown", "are unchanged")],
    ),
    "missing_result": (
        [([HELLO, ASK, user("Well?")], {}), ([HELLO, ASK, user("Well?"), ANSWER, user("More")], {})],
        [(1, "broken_history", "missing_result", "a call of look_up, “call_1”, with no result")],
    ),
    "missing_call": (
        [([RESULT, ANSWER, user("More")], {})],
        [(1, "broken_history", "missing_call", "a result of look_up, “call_1”, without the call")],
    ),
    "history_held_by_provider": ([([HELLO], instructed("Be brief.")), ([RESULT], {})], []),
    "ids_respelled": ([([HELLO, ASK, said("tool", {**RESULT["parts"][0], "id": "other"})], {})], []),
    "loop_with_no_tool_spans": (
        [([HELLO, *rounds("no", "no", "no")], {}), ([HELLO, *rounds("no", "no", "no", "yes")], {})],
        [(1, "loop", "same_result", "look_up was called 3 times")],
    ),
    "check_after_each_edit": ([([HELLO, *after_each("MultiEdit")], {})], []),
    "loop_between_other_reads": (
        [([HELLO, *after_each("read_file")], {})],
        [(1, "loop", "same_result", "look_up was called 3 times")],
    ),
    "broken_stream": (
        [([HELLO], {"gen_ai.request.stream": True})],
        [(1, "unfinished_stream", None, "no finish reason")],
    ),
    "whole_streams": (
        [
            ([HELLO], {"gen_ai.request.stream": True, "gen_ai.response.finish_reasons": ["stop"]}),
            ([HELLO], {"gen_ai.request.stream": True, "gen_ai.usage.output_tokens": 2}),
            ([HELLO], {}),
        ],
        [],
    ),
    "one_token_on_purpose": (
        [([HELLO], {"gen_ai.response.finish_reasons": ["length"], "gen_ai.usage.output_tokens": 1})],
        [],
    ),
    "two_users": (
        [([HELLO], {"user.id": name}) for name in ("ann", "ann", "bob", "cy")],
        [(3, "shared_id", "users", "first “ann”, here “bob”")],
    ),
    "two_environments": (
        [([HELLO], {"deployment.environment.name": name}) for name in ("staging", "production")],
        [(2, "shared_id", "environments", "first “staging”, here “production”")],
    ),
    "user_logs_in": ([([HELLO], {}), ([HELLO], {"user.id": "ann"})], []),
}
EXPECTED = {name: findings for name, (_, findings) in (STORIES | CALLS).items()}


def bare_calls():
    spans, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    for name, (calls, _) in CALLS.items():
        for given, more in calls:
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "gpt-4o",
                "gen_ai.conversation.id": name,
                "gen_ai.input.messages": json.dumps(given),
                "gen_ai.output.messages": json.dumps([ANSWER]),
                **{key: value for key, value in more.items() if value is not None},
            }
            provider.get_tracer("tests").start_span("chat", attributes=attributes).end()
    return encode_spans(spans.get_finished_spans())


@pytest.fixture(scope="module")
def spans():
    async def play():
        for name, (story, _) in STORIES.items():
            stage.begin(name)
            await story(stage)

    stage = Stage()
    asyncio.run(play())
    requests = (stage.request(), bare_calls())
    return [span for each in requests for span in decode_protobuf(each.SerializeToString(), "traces").spans]


@pytest.fixture(scope="module")
def found(spans, tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("findings") / "a.duckdb")) as database:
        database.store.add(Batch(spans=spans))
        yield database


@pytest.fixture(scope="module")
def findings(found):
    query = "SELECT f.*, turn_index FROM findings f JOIN turns USING (conversation_id, turn_id) ORDER BY turn_index"
    return found.rows(query)


@pytest.mark.slow
@pytest.mark.parametrize("story", EXPECTED)
def test_a_story_has_its_findings_and_no_others(found, findings, story):
    own = [row for row in findings if row["conversation_id"] == story]
    assert [(row["turn_index"], row["kind"], row["cause"]) for row in own] == [each[:3] for each in EXPECTED[story]]
    for row, (*_, words) in zip(own, EXPECTED[story], strict=True):
        assert words in row["message"]


def test_every_story_arrived_and_no_rule_raised(found):
    assert set(found.column("SELECT conversation_id FROM conversations")) == set(EXPECTED)
    assert not found.path.with_name("a.duckdb.log").exists()


def test_waste_is_what_was_paid_beyond_the_need(findings):
    waste = {row["conversation_id"]: (row["tokens"], row["cost_usd"]) for row in findings}
    assert waste["clock"] == (6000, pytest.approx(6000 * (3.75 - 0.30) / 1e6))
    assert waste["never_cached"] == (5010 + 5030 + 5050, pytest.approx(15_090 * (2.50 - 1.25) / 1e6))
    assert waste["loop"] == (2 * 103, pytest.approx(2 * (100 * 3 + 3 * 15) / 1e6))
    tokens, cost = waste["large_result"]
    assert 2 * 14_000 < tokens < 15_000 + 15_100
    assert cost == pytest.approx(tokens * 3 / 1e6)
    assert waste["cut_answers"] == (None, None)


def test_order_batching_and_queries_on_the_way_change_no_finding(db, spans, found):
    shuffled = random.Random(1).sample(spans, len(spans))
    for start in range(0, len(shuffled), 40):
        db.store.add(Batch(spans=shuffled[start : start + 50]))
        db.rows("FROM findings")
    assert db.rows("FROM findings ORDER BY ALL") == found.rows("FROM findings ORDER BY ALL")


def test_a_finding_goes_when_the_turn_that_it_quotes_is_removed(db, spans):
    first, second = sorted(
        {s.trace_id: s for s in spans if s.attributes["gen_ai.conversation.id"] == "clock"}.values(),
        key=lambda s: s.start_ns,
    )
    db.store.add(Batch(spans=[span for span in spans if span.trace_id in (first.trace_id, second.trace_id)]))
    assert db.column("SELECT cause FROM findings") == ["instructions"]
    [key] = db.column("SELECT trace_key FROM facts.traces WHERE trace_id = ?", first.trace_id)
    db.store.change(lambda ingest: ingest.state.derived.remove([key]))
    assert db.column("SELECT trace_id FROM turns") == [second.trace_id]
    assert db.rows("FROM findings") == []
