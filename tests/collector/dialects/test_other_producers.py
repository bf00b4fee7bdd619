"""Producers that have no recording, or no dialect. The traces are synthetic."""

import json

import pytest

from tests.support.sketches import (
    ARGUMENTS,
    ASKED,
    LOOP,
    MODEL,
    ONE_CALL,
    REPLY,
    REQUEST,
    RESULT,
    TOLD,
    A,
    Q,
    agent,
    chat,
    loop,
    span,
    summary,
    tool,
    turns_in,
    used,
)

OPERATION, MODELLED = "gen_ai.operation.name", {"gen_ai.request.model": MODEL}
TOOL_VALUES = {"input": ARGUMENTS, "output": RESULT}
OPENINFERENCE = "openinference.span.kind"


def monocle(kind, given, produced, *children, more=None):
    events = [("data.input", {"input": given}), ("data.output", {"response": produced}), ("metadata", more or {})]
    attributes = {"span.type": kind, "entity.2.type": f"model.llm.{MODEL}" if more else None, "entity.2.name": MODEL}
    return span("function", attributes, *children, events=events, scope="monocle_apptrace")


def logfire(name, attributes, *children, kind="span", scope="logfire.openai_agents", **options):
    return span(name, {"logfire.span_type": kind, **attributes}, *children, scope=scope, **options)


def in_one_event(given, reply, tokens):
    events = [(f"gen_ai.{said['role']}.message", said) for said in given]
    return chat(None, None, tokens, events=[*events, ("gen_ai.choice", reply)])


def vercel_parts(given, reply, tokens):
    ids = {"toolCallId": "c1", "toolName": "times"}
    request = {"role": "assistant", "content": [{"type": "tool-call", **ids, "input": ARGUMENTS}]}
    result = {"role": "tool", "content": [{"type": "tool-result", **ids, "output": {"type": "text", "value": RESULT}}]}
    attributes = {"ai.operationId": "ai.streamText.doStream", **MODELLED, **used(*tokens)}
    if reply is REQUEST:
        return span("call", attributes | {"ai.prompt.messages": given, "ai.response.toolCalls": request["content"]})
    return span("call", attributes | {"ai.prompt.messages": [*ASKED, request, result], "ai.response.text": A})


LOOPS = {
    "ag2": span(
        "conversation user",
        {OPERATION: "conversation", "gen_ai.input.messages": ASKED[1:], **MODELLED, **used(44, 10)},
        agent(chat(ASKED, REQUEST)),
        agent(tool(), more={"gen_ai.agent.name": "user"}),
        agent(chat(TOLD, REPLY, (30, 4))),
    ),
    "braintrust": agent(*loop(chat, span("times", {"braintrust.span_attributes": {"type": "tool"}, **TOOL_VALUES}))),
    "koog": agent(*loop(in_one_event)),
    "logfire's agents": logfire(
        "OpenAI Agents trace: {name}",
        {"name": "Agent workflow", "group_id": "null"},
        logfire("Agent run: {name!r}", {"name": "guide"}, *loop(chat, logfire("Function: {name}", {"name": "times"}))),
    ),
    "vercel's results": agent(*loop(vercel_parts, tool({"gen_ai.tool.call.result": None}))),
    "a tool with the run's model": agent(*loop(chat, span("work", {**MODELLED, "tool.name": "times", **TOOL_VALUES}))),
}
STREAMED = {**chat(ASKED, None, None).attributes, "request_data": {"model": MODEL}}
CALLS = {
    "monocle": monocle(
        "agentic.request", Q, A, monocle("inference", (json.dumps({"user": Q}),), {"ai": A}, more=used())
    ),
    "logfire's stream": span(
        "app",
        {},
        logfire("request", STREAMED, scope="logfire.openai", at=(1, 2)),
        logfire("reply", STREAMED | chat().attributes, kind="log", scope="logfire.openai", at=(3, 3)),
    ),
    "dify": span("workflow", {"input": {"sys.query": Q, "sys.user_id": "u"}, "output": A}, chat([f"Answer: {Q}"])),
    "openllmetry's workflow": span(
        "rag", {"traceloop.span.kind": "workflow", "traceloop.entity.input": {"args": [Q]}}, chat([f"Answer: {Q}"])
    ),
    "openllmetry's mark": span(
        "call", {"llm.request.type": "chat", "llm.model": MODEL, "llm.prompt": Q, "llm.response": A, **used()}
    ),
    "openinference's scope": chat(scope="openinference.instrumentation.acme"),
    "an unknown kind": chat(more={OPENINFERENCE: "UNKNOWN"}),
    "an unknown model": chat(more={"gen_ai.response.model": "unknown"}),
    "a span for usage": agent(chat(), span("record", {"span.type": "usage", **MODELLED, **used(7, 7)})),
    "an embedding with no output": agent(span("work", {"model": "text-embedding-3-small", **used(5, 0)}), chat()),
    "a reranker": agent(span("work", {"gen_ai.request.model": "rerank-3", **used(5, 0)}), chat()),
    "a lookup with the run's model": agent(span("recall", {**MODELLED, "query": Q, "results": "Likes boats."}), chat()),
    "an id and a status": span("job", {"request": "req-8f3a2b1c", "result": "success"}, chat()),
}


@pytest.mark.parametrize("producer", LOOPS)
def test_a_tool_loop_is_read_whole(producer):
    assert list(map(summary, turns_in(LOOPS[producer]))) == [LOOP]


@pytest.mark.parametrize("producer", CALLS)
def test_a_call_is_read_once_with_its_words(producer):
    assert list(map(summary, turns_in(CALLS[producer]))) == [ONE_CALL]


@pytest.mark.parametrize(
    ("given", "produced"),
    [
        ("[object Object]", "<generator object run at 0x7f00>"),
        ("[REDACTED]", "None"),
        (repr({"question": Q}), f"Response(response={A!r}, source_nodes=[])"),
        (f"source='user' at=datetime.datetime(2026, 1, 1) content={Q!r}", f"AgentRunResult(output={A!r})"),
    ],
)
def test_a_runs_prompt_and_answer_are_never_a_repr(given, produced):
    run = span("run", {OPENINFERENCE: "AGENT", "input.value": given, "output.value": produced}, chat())
    assert list(map(summary, turns_in(run))) == [ONE_CALL]


def test_a_call_with_no_usage_is_known_by_its_model_and_its_words():
    request = {"llm.model": MODEL, "llm.prompt": Q}
    [turn] = turns_in(span("app", {}, span("try", request, error="429"), span("try", request | {"llm.completion": A})))
    assert summary(turn) == ONE_CALL._replace(calls=2, tokens=(None, None))
