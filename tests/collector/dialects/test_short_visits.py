"""The producers that were recorded on the short script, and what they send that it does not show."""

import json

import pytest

from tests.collector.dialects.test_dialects import sent, transcript, turns_of
from tests.support.otlp import Trace, assistant, user
from tests.support.recordings import RECORDINGS, batches
from turnscope_collector.decode.records import Batch

VISITS = [name for name in RECORDINGS if name.startswith("short-visit")]
FINAL_TOOLS = ("final_answer", "submit")


@pytest.mark.parametrize("recording", VISITS)
def test_a_visit_has_each_request_and_result_once_and_nothing_raw(recording):
    first, second = turns_of(Batch.joined(batches(recording)))
    parts = [part for each in first.messages for part in each.message.parts if part.get("name") not in FINAL_TOOLS]

    def every(kind, field):
        return [part[field] for part in parts if part["type"] == kind and part.get(field)]

    assert every("tool_call", "arguments") == [{"title": "Solaris"}, {"title": "Emma"}]
    assert sorted(every("tool_call_response", "response")) == ["Emma is on shelf 4", "Solaris is on shelf 7"]
    words = [each for each in every("text", "content") if each != "Let me look."]
    assert words == ["Do you have Solaris and Emma?", "Both are in."]
    kept = [first.attributes, second.attributes, *(each.step.attributes for each in (*first.steps, *second.steps))]
    assert not any(word in str(kept) for word in ("Solaris", "L-9", "Both are in"))


@pytest.mark.parametrize("producer", ["pipecat", "claude-agent-sdk"])
def test_a_reply_that_no_model_span_holds_comes_before_its_results(producer):
    first, _ = turns_of(Batch.joined(batches(f"short-visit-{producer}")))
    assert [text for _, _, text in transcript(first)[1:3]] == ["Let me look.", "Solaris is on shelf 7"]


def test_a_livekit_session_with_no_id_is_still_one_conversation():
    batch = Batch.joined(batches("short-visit-livekit"))
    for span in batch.spans:
        span.attributes.pop("session.id", None)
    assert [turn.conversation_id for turn in turns_of(batch)] == [batch.spans[0].trace_id] * 2


def test_dspys_markup_becomes_reasoning_a_tool_call_and_an_answer():
    def reply(**fields):
        words = "".join(f"[[ ## {name} ## ]]\n{value}\n\n" for name, value in (fields | {"completed": ""}).items())
        said = {"llm.output_messages.0.message.role": "assistant", "llm.output_messages.0.message.content": words}
        return {"openinference.span.kind": "LLM", **said}

    trace = Trace()
    asked = json.dumps({"input_args": {"question": "Dune?"}})
    trace.span("ReAct.forward", None, (0, 9), {"openinference.span.kind": "CHAIN", "input.value": asked})
    trace.span(
        "1", "ReAct.forward", (1, 2), reply(next_thought="Hm.", next_tool_name="find", next_tool_args='{"a": 1}')
    )
    trace.span("2", "ReAct.forward", (3, 4), reply(reasoning="Found.", answer="Yes."))
    (turn,) = turns_of(sent(trace, "openinference.instrumentation.dspy"))
    assert [each.message.parts for each in turn.messages[1:]] == [
        [{"type": "reasoning", "content": "Hm."}, {"type": "tool_call", "name": "find", "arguments": {"a": 1}}],
        [{"type": "reasoning", "content": "Found."}, {"type": "text", "content": "Yes."}],
    ]
    assert (turn.user_text, turn.assistant_text) == ("Dune?", "Yes.")


@pytest.mark.parametrize("costs", [{"input": 0.25, "output": 0.5}, {"input": 0.25, "total": 0.75}])
def test_langfuses_own_cost_and_error_level_are_read(costs):
    fields = {"type": "generation", "cost_details": json.dumps(costs), "level": "ERROR", "status_message": "Cut off"}
    trace = Trace()
    trace.span("call", attributes={f"langfuse.observation.{name}": value for name, value in fields.items()})
    (turn,) = turns_of(sent(trace, "langfuse-sdk"))
    assert (turn.usage.cost_usd, turn.error) == (0.75, "Cut off")


def test_a_kernel_function_that_no_model_asked_for_is_the_turn_and_no_tool_call():
    trace = Trace()
    trace.tool("summarise", at=(0, 9))
    trace.chat("chat", "summarise", given=[user("Long")], reply=assistant("Short"))
    (turn,) = turns_of(sent(trace, "semantic_kernel.functions.kernel_function"))
    assert (turn.agent_name, turn.user_text, turn.assistant_text) == ("summarise", "Long", "Short")
    assert [each.step.kind for each in turn.steps] == ["llm"]


def test_a_spring_ai_vector_query_is_a_retrieval_and_an_addition_is_not():
    trace = Trace()
    trace.span("client", None, (0, 9), {"spring.ai.kind": "chat_client"})
    for operation in ("add", "query"):
        store = {"spring.ai.kind": "vector_store", "db.operation.name": operation, "db.vector.query.content": "Dune"}
        trace.span(operation, "client", (1, 2), store)
    trace.chat("chat", "client", (3, 4), tokens=(5, 1))
    (turn,) = turns_of(sent(trace))
    assert [(each.step.kind, each.step.query) for each in turn.steps] == [("retrieval", "Dune"), ("llm", None)]


def test_a_calls_log_record_that_names_the_agents_span_says_nothing_of_the_agent():
    trace = Trace()
    trace.agent("agent")
    trace.chat("chat", "agent", given=[user("Dune?")], reply=assistant("Yes."))
    details = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([user("A later prompt")])}
    log = trace.log("agent", attributes=details, event_name="gen_ai.client.inference.operation.details")
    (turn,) = turns_of(sent(trace, logs=[log]))
    assert turn.user_text == "Dune?"


def test_crewais_event_listener_gives_tool_requests_as_a_bare_list():
    calls = [{"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}]
    trace = Trace()
    trace.span("llm_call", attributes={"openinference.span.kind": "LLM", "output.value": json.dumps(calls)})
    (turn,) = turns_of(sent(trace, "openinference.instrumentation.crewai._event_listener"))
    assert turn.messages[0].message.parts == [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {}}]


def test_llamaindex_saving_a_streamed_reply_is_no_model_call():
    trace = Trace()
    trace.span("StreamingAgentChatResponse.write_response_to_history", attributes={"openinference.span.kind": "LLM"})
    assert turns_of(sent(trace, "openinference.instrumentation.llama_index")) == []


@pytest.mark.parametrize(("host", "is_billed"), [("api.openai.com", True), ("localhost:11434", False)])
def test_livekit_names_the_server_as_the_provider(host, is_billed):
    trace = Trace()
    trace.chat("call", tokens=(9, 9), more={"gen_ai.provider.name": host, "gen_ai.request.model": "gpt-4o"})
    trace.spans[0].name = "llm_request"
    (turn,) = turns_of(sent(trace, "livekit-agents"))
    assert bool(turn.usage.cost_usd) is is_billed


def test_pipecats_speech_to_speech_spans_give_a_tool_call_and_an_answer_and_silence_gives_no_turn():
    trace = Trace()
    trace.span("silence", None, (10, 19), name="turn")
    trace.span("turn", None, (0, 9))
    trace.span("llm_tool_call", "turn", (1, 2), {"tool.function_name": "find", "tool.arguments": '{"a": 1}'})
    trace.span("llm_response", "turn", (3, 4), {"gen_ai.request.model": "live", "output": "Yes."})
    (turn,) = turns_of(sent(trace, "pipecat"))
    assert (turn.steps[0].step.tool_name, turn.steps[0].step.arguments, turn.assistant_text) == (
        "find",
        {"a": 1},
        "Yes.",
    )
