"""One call's words and usage in the shapes of many providers and libraries. All are synthetic."""

import json

import pytest

from tests.support.sketches import ASKED, MODEL, ONE_CALL, REPLY, A, Q, chat, span, summary, turns_in, used

TEXT = {"type": "text"}
EXCHANGES = {
    "cohere": ({"message": Q, "preamble": "Be brief."}, {"text": A, "finish_reason": "COMPLETE"}),
    "titan": ({"inputText": Q, "textGenerationConfig": {}}, {"results": [{"outputText": A, "tokenCount": 6}]}),
    "llama": ({"prompt": Q, "max_gen_len": 5}, {"generation": A, "stop_reason": "stop"}),
    "hugging face": ({"inputs": Q}, [{"generated_text": A}]),
    "gemini": ({"model": MODEL, "contents": Q}, {"candidates": [{"content": {"parts": [{"text": A}]}}]}),
    "a response in a list": (ASKED, [{"image": None, "output": [REPLY]}]),
    "pydantic ai": (
        [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": Q}]}],
        {"kind": "response", "parts": [{"part_kind": "text", "content": A}]},
    ),
    ".net": (
        [{"Role": "user", "Contents": [{"$type": "text", "Text": Q}]}],
        {"Messages": [{"Role": "assistant", "Contents": [{"$type": "text", "Text": A}]}]},
    ),
    "spring": ([{"messageType": "USER", "text": Q}], {"result": {"output": {"messageType": "ASSISTANT", "text": A}}}),
    "langchain4j": ([{"type": "USER", "contents": [{"type": "TEXT", "text": Q}]}], {"type": "AI", "text": A}),
    "langchain4j's toString": (
        f'[UserMessage {{ name = null contents = [TextContent {{ text = "{Q}" }}] }}]',
        f'AiMessage {{ text = "{A}" toolExecutionRequests = [] }}',
    ),
    "other names for content": ([{"role": "user", "text": Q}], [{"role": "agent", "message": A}]),
    "dotted keys": ([{"message.role": "user", "message.content": Q}], [REPLY]),
    "enums": ([{"role": "Role.USER", "content": Q}], [{"role": "Role.ASSISTANT", "content": A}]),
    "encoded twice": (json.dumps(json.dumps(ASKED)), json.dumps(json.dumps([REPLY]))),
    "parts as text": (ASKED, [{"role": "assistant", "parts": json.dumps([TEXT | {"content": A}])}]),
    "annotated text": (ASKED, [REPLY | {"content": [TEXT | {"text": {"value": A, "annotations": []}}]}]),
    "speech": (
        [{"role": "user", "content": [{"type": "input_audio", "transcript": Q}]}],
        [{"role": "assistant", "audio": {"transcript": A}}],
    ),
    "text chunks": ({"prompt": Q}, [{"choices": [{"text": piece}]} for piece in ("At ", "nine.")]),
    "langchain's chunks": (ASKED, [{"type": "AIMessageChunk", "content": piece} for piece in ("At ", "nine.")]),
    "lines of json": (ASKED, '{"response": "At ", "done": false}\n{"response": "nine.", "done": true}'),
    "a prefilled reply": ([*ASKED, {"role": "assistant", "content": "{"}], [REPLY]),
    "the reply among the inputs": ([*ASKED, REPLY], [REPLY]),
    "the history among the outputs": (ASKED, [*ASKED, REPLY]),
}


@pytest.mark.parametrize("shape", EXCHANGES)
@pytest.mark.parametrize("keys", [("llm.input", "llm.output"), ("gen_ai.input.messages", "gen_ai.output.messages")])
def test_words_are_found_in_any_shape(shape, keys):
    attributes = {"llm.model": MODEL, **used(), **dict(zip(keys, EXCHANGES[shape], strict=True))}
    assert list(map(summary, turns_in(span("work", attributes)))) == [ONE_CALL]


@pytest.mark.parametrize("reply", [{"time": "09:00", "name": "north", "arguments": []}, ["north", "south"]])
def test_a_structured_reply_stays_as_it_is(reply):
    [turn] = turns_in(span("work", {"llm.model": MODEL, **used(), "llm.input": ASKED, "llm.output": reply}))
    assert json.loads(turn.assistant_text) == reply


SIDES = {"input": ASKED, "output": [REPLY]}
ASKING = ("gen_ai.user.message", {"content": Q})


@pytest.mark.parametrize(
    "carriers",
    [
        {"events": [("user_message", {"content": Q}), ("assistant_message", {"content": A})]},
        {"events": [("llm.message", each) for each in (*ASKED, REPLY)]},
        {"events": [ASKING, ("gen_ai.assistant.message", {"content": A})]},
        {"events": [ASKING, *[("gen_ai.content.completion.chunk", {"gen_ai.completion.chunk": each}) for each in A]]},
        {"events": [(f"gen_ai.{side}.messages", {"gen_ai.event.content": said}) for side, said in SIDES.items()]},
        {"logs": [("tracer", {"input": {"messages": ASKED}, "output": {"messages": [REPLY]}})]},
        {
            "more": {
                "events": [{"event.name": ASKING[0], "content": Q}, {"event.name": "gen_ai.choice", "message": REPLY}]
            }
        },
    ],
)
def test_words_are_found_in_any_events(carriers):
    assert list(map(summary, turns_in(chat(None, None, **carriers)))) == [ONE_CALL]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"billed_units": {"input_tokens": 9, "output_tokens": 6}, "tokens": {"input_tokens": 200}}, (9, 6)),
        ({"promptTokenCount": 9, "candidatesTokenCount": 6, "toolUsePromptTokenCount": 40}, (49, 6)),
        ({"promptTokenCount": 9, "candidatesTokenCount": 60, "thoughtsTokenCount": 40}, (9, 100, None, None, 40)),
        ({"promptTokenCount": 9, "thoughtsTokenCount": 40, "totalTokenCount": 49}, (9, 40, None, None, 40)),
        ({"inputTokens": 90, "cacheReadInputTokens": 50, "outputTokens": 6}, (140, 6, 50)),
        ({"inputTokens": {"total": 90, "noCache": 40, "cacheRead": 50}, "outputTokens": {"total": 6}}, (90, 6, 50)),
        ({"prompt_tokens": 90, "completion_tokens": 6, "prompt_cache_hit_tokens": 64}, (90, 6, 64)),
        ({"input": 5, "output": 6, "cache": {"read": 500}}, (505, 6, 500)),
        ({"request_tokens": 9, "response_tokens": 6}, (9, 6)),
        ({"input_tokens": 0, "output_tokens": 0, "prompt_tokens": 9, "completion_tokens": 6}, (9, 6)),
        ({"input": 9, "output": 6, "cost": 0.5}, (9, 6, None, None, None, 0.5)),
    ],
)
def test_usage_adds_up_in_any_providers_terms(usage, expected):
    [turn] = turns_in(chat(tokens=None, more={"llm.usage": usage}))
    assert turn.usage[: len(expected)] == expected
