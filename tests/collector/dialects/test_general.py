"""Spans that no dialect claims. The spellings are synthetic, after those of tracers and providers in real use."""

import json

import pytest

from tests.support.assembling import batch_of, outline, turns_of
from tests.support.otlp import Trace, pairs

Q, A = "When is the ferry?", "At nine."
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}]
REPLY = {"role": "assistant", "content": A}
USAGE = {"prompt_tokens": 14, "completion_tokens": 6}
COMPLETION = {"id": "c1", "model": "m", "choices": [{"message": REPLY, "finish_reason": "stop"}], "usage": USAGE}
CHUNKS = [
    *[{"model": "m", "choices": [{"index": 0, "delta": {"content": piece}}]} for piece in ("At ", "nine.")],
    {"choices": [], "usage": USAGE},
]
COUNTED = {"llm.model": "m", "llm.usage.promptTokens": 14, "llm.usage.completionTokens": 6}

CALLS = {
    "a request and a completion": {"request_data": {"model": "m", "messages": CHAT}, "response_data": COMPLETION},
    "a reply beside its usage": {
        "request_data": {"model": "m", "messages": CHAT},
        "response_data": {"message": REPLY, "usage": USAGE},
    },
    "figures in one object": {
        "acme.input_json": CHAT,
        "acme.output_json": COMPLETION["choices"],
        "acme.metadata": {"model": "m"},
        "acme.metrics": USAGE | {"tokens": 20},
        "acme.span_attributes": {"type": "llm"},
    },
    "typed values": {
        "acme.span.type": "llm",
        "acme.input": {"type": "chat_messages", "value": CHAT},
        "acme.output": {"type": "text", "value": A},
        "acme.metrics": {"type": "json", "value": {"promptTokens": 14, "completionTokens": 6}},
    },
    "prompts and responses": {
        "llm.model": "m",
        "llm.prompts": CHAT,
        "llm.responses": [REPLY],
        "llm.token.counts": {"input_tokens": 14, "output_tokens": 6},
    },
    "a list of texts": {**COUNTED, "gen_ai.request.messages": CHAT, "gen_ai.response.text": [A]},
    "plain text": {**COUNTED, "prompt": Q, "completion": A},
    "a user's prompt and a model's answer": {**COUNTED, "app.user_prompt": Q, "app.generated_text": A},
    "quoted text": {**COUNTED, "app.input": json.dumps(Q), "app.output": json.dumps(A)},
    "counts with a prefix": {
        "app.span_type": "generation",
        "app.cost.model": "m",
        "app.cost.num_prompt_tokens": 14,
        "app.cost.num_completion_tokens": 6,
        "app.call.kwargs.messages": CHAT,
        "app.call.return": COMPLETION["choices"][0]["message"],
    },
    "flattened": {**COUNTED, "app.messages.0.role": "user", "app.messages.0.content": Q, "app.choices.0.text": A},
    "flattened fields": {**COUNTED, "app.input.prompt": Q, "app.output.message.content": A},
    "chunks": {"app.input": CHAT, "app.output": CHUNKS},
    "server-sent events": {
        "app.request.body": {"model": "m", "messages": CHAT},
        "app.response.body": "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in CHUNKS) + "data: [DONE]\n\n",
    },
    "python reprs": {
        "app.input": repr({"args": (), "kwargs": {"model": "m", "messages": CHAT}}),
        "app.output": f"ChatCompletion(id='c1', choices=[Choice(message=Message(content={A!r}, role='assistant'))], "
        "usage=CompletionUsage(completion_tokens=6, prompt_tokens=14))",
    },
    "anthropic": {
        "app.request": {"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": Q}]}]},
        "app.response": REPLY
        | {"content": [{"type": "text", "text": A}], "usage": {"input_tokens": 14, "output_tokens": 6}},
    },
    "openai's responses": {
        "app.request": {"model": "m", "input": Q},
        "app.response": {
            "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": A}]}],
            "usage": {"input_tokens": 14, "output_tokens": 6},
        },
    },
    "gemini": {
        "app.llm_request": {"model": "m", "contents": [{"role": "user", "parts": [{"text": Q}]}]},
        "app.llm_response": {
            "candidates": [{"content": {"role": "model", "parts": [{"text": A}]}}],
            "usageMetadata": {
                "promptTokenCount": 14,
                "candidatesTokenCount": 4,
                "thoughtsTokenCount": 2,
                "totalTokenCount": 20,
            },
        },
    },
    "bedrock": {
        "app.input": {"modelId": "m", "messages": [{"role": "user", "content": [{"text": Q}]}]},
        "app.output": {
            "output": {"message": {"role": "assistant", "content": [{"text": A}]}},
            "usage": {"inputTokens": 4, "cacheReadInputTokens": 10, "outputTokens": 6, "totalTokens": 20},
        },
    },
    "ollama": {
        "app.input": {"model": "m", "prompt": Q},
        "app.output": {"model": "m", "response": A, "done": True, "prompt_eval_count": 14, "eval_count": 6},
    },
    "langchain": {
        **COUNTED,
        "app.inputs": {"messages": [[{"lc": 1, "id": ["messages", "HumanMessage"], "kwargs": {"content": Q}}]]},
        "app.outputs": {"generations": [[{"text": A}]]},
    },
    "the conventions' keys with other shapes": {
        **COUNTED,
        "gen_ai.operation.name": "ask",
        "gen_ai.input.messages": {"messages": CHAT},
        "gen_ai.output.messages": COMPLETION,
    },
}


def encoded(attributes):
    return {key: json.dumps(value) if type(value) in (list, dict) else value for key, value in attributes.items()}


def turns_in(trace):
    return turns_of(batch_of(acme=trace.spans))


def summary(turn):
    return outline(turn), turn.user_text, turn.assistant_text, turn.usage.input_tokens, turn.usage.output_tokens


@pytest.mark.parametrize("spelling", CALLS)
@pytest.mark.parametrize("encode", [encoded, dict])
def test_a_model_call_is_read_in_any_usual_spelling(spelling, encode):
    trace = Trace()
    trace.span("work", attributes=encode(CALLS[spelling]))
    assert list(map(summary, turns_in(trace))) == [("llm", Q, A, 14, 6)]


@pytest.mark.parametrize(
    "events",
    [
        {"gen_ai.content.prompt": {"gen_ai.prompt": CHAT}, "gen_ai.content.completion": {"gen_ai.completion": [REPLY]}},
        {"acme.function.inputs": {"payload": {"messages": CHAT}}, "acme.function.output": {"payload": COMPLETION}},
        {"llm.prompt": {"content": Q}, "llm.completion": {"content": A}},
    ],
)
def test_words_are_read_from_events(events):
    trace = Trace()
    span = trace.span("work", attributes=COUNTED)
    for name, attributes in events.items():
        span.events.add(name=name, attributes=pairs(encoded(attributes)))
    assert list(map(summary, turns_in(trace))) == [("llm", Q, A, 14, 6)]


@pytest.mark.parametrize(
    ("counts", "model", "expected"),
    [
        ({"input_tokens": 500, "cache_read_tokens": 400, "total_tokens": 550}, "m", (500, 50, 400, None)),
        ({"input_tokens": 500, "cache_read_tokens": 400, "total_tokens": 950}, "m", (900, 50, 400, None)),
        ({"input_tokens": 5, "cache_read_tokens": 400}, "m", (405, 50, 400, None)),
        ({"input_tokens": 500, "input_tokens.cached": 400, "output_tokens.reasoning": 20}, "m", (500, 50, 400, 20)),
        ({"input_tokens": 500, "reasoning_tokens": 20, "total_tokens": 550}, "m", (500, 50, None, 20)),
        ({"input_tokens": 500, "reasoning_tokens": 20, "total_tokens": 570}, "m", (500, 70, None, 20)),
        ({"input_tokens": 500, "total_tokens": 850}, "gemini-2.5-pro", (500, 350, None, 300)),
        ({"input_tokens": 500, "total_tokens": 850}, "claude-sonnet-4-5", (800, 50, None, None)),
    ],
)
def test_the_total_settles_what_a_count_includes(counts, model, expected):
    trace = Trace()
    more = {f"gen_ai.usage.{name}": count for name, count in (counts | {"output_tokens": 50}).items()}
    trace.chat("chat", more=more | {"gen_ai.request.model": model})
    [usage] = [turn.usage for turn in turns_in(trace)]
    assert (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.reasoning_tokens) == expected


@pytest.mark.parametrize(
    "attributes",
    [
        {"http.request.method": "POST", "url.path": "/chat", "http.request.body": {"model": "m", "messages": CHAT}},
        {"http.method": "POST", "request": {"model": "m", "messages": CHAT}, "response": REPLY},
        {"db.system": "postgresql", "db.query.text": "SELECT 1", "model": "User", "operation.name": "findMany"},
        {"model": "Invoice", "input": "7", "output": "8", "span.type": "model"},
        {"device.model": "Pixel", "request": {"id": 1}, "response": {"ok": True}},
        {"messaging.system": "kafka", "messages": [{"role": "admin", "content": "Hi"}], "session.id": "s"},
        {"span.kind": "workflow", "input": {"order": 7}, "output": {"status": "paid"}},
        {"tool.name": "eslint", "result": "passed"},
        {"span.type": "inference", "model.name": "resnet50", "input": "cat.png", "output": "cat"},
        {"operation.name": "chat", "chat.id": "7", "messages": [{"role": "user", "content": "Hi"}]},
        {"operation.name": "completion", "query": "fer", "results": ["ferry"], "model": "v2"},
        {"span.kind": "agent", "input": "make", "output": "ok"},
        {"db.system": "postgresql", "model": "gpt-4o", "input_tokens": 14, "output_tokens": 6},
        {"messaging.system": "sqs", "model": "gpt-4o", "usage": USAGE},
        {"cache.hit": False, "model": "gpt-4o", "messages": CHAT},
        {"car.model": "T", "oauth.access_token": "x", "tokens": 3, "max_output_tokens": 5},
    ],
)
def test_an_ordinary_span_is_no_turn(attributes):
    trace = Trace()
    trace.span("work", attributes=encoded(attributes))
    trace.span("step", "work", attributes=encoded(attributes))
    assert turns_in(trace) == []


def call(trace, label, parent, start, given, reply):
    attributes = {**COUNTED, "app.input": given, "app.output": reply}
    trace.span(label, parent, (start, start + 1), encoded(attributes))


@pytest.mark.parametrize("root", [{}, {"app.input": {"question": Q}, "app.output": {"answer": A}}, {"http.route": "/"}])
def test_a_tool_loop_under_any_span_is_one_turn(root):
    request = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "times", "arguments": "{}"}}]}
    trace = Trace()
    trace.span("run", at=(0, 9), attributes=encoded(root))
    call(trace, "first", "run", 1, CHAT, request)
    trace.span("times", "run", (3, 4), {"app.tool.name": "times", "app.tool.output": "09:00"})
    call(trace, "second", "run", 5, [*CHAT, request, {"role": "tool", "tool_call_id": "c", "content": "09:00"}], REPLY)
    [turn] = turns_in(trace)
    assert summary(turn) == ("llm tool llm", Q, A, 28, 12)
    assert [placed.message.role for placed in turn.messages] == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    ("name", "root"),
    [("main", {}), ("main", {"app.span.kind": "chain"}), ("chat_session", {"app.input": Q, "app.output": "At six."})],
)
def test_a_span_round_several_turns_is_none_itself(name, root):
    trace = Trace()
    trace.span(name, at=(0, 9), attributes=root | {"app.thread_id": "trip"})
    call(trace, "first", name, 1, CHAT, REPLY)
    call(trace, "second", name, 5, [*CHAT, REPLY, {"role": "user", "content": "And back?"}], "At six.")
    turns = [(turn.conversation_id, turn.user_text, turn.assistant_text) for turn in turns_in(trace)]
    assert turns == [("trip", Q, A), ("trip", "And back?", "At six.")]


def test_a_call_takes_the_words_that_only_the_span_round_it_has():
    trace = Trace()
    trace.agent("agent")
    trace.span("node", "agent", (1, 4), encoded({"app.chat_context": CHAT, "app.response.text": A}))
    trace.span("request", "node", (2, 3), COUNTED)
    assert list(map(summary, turns_in(trace))) == [("agent llm", Q, A, 14, 6)]
