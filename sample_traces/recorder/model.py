"""Plays a scripted reply through OpenAI's or Anthropic's API. Each gives a status, a content type and a body."""

import json
import re

import script


def error(status, message):
    return status, "application/json", json.dumps({"error": {"message": message}})


def chat_completion(number, reply, request):
    if reply.fails:
        return error(400, "The model is out to lunch")
    calls = [_tool_call(f"call_{number}_{index}", index, call, request) for index, call in enumerate(reply.calls)]
    given, produced = script.usage(number)
    usage = {
        "prompt_tokens": given,
        "completion_tokens": produced,
        "total_tokens": given + produced,
        "prompt_tokens_details": {"cached_tokens": script.CACHED},
        "completion_tokens_details": {"reasoning_tokens": script.REASONED},
    }
    common = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 1, "model": "gpt-4o-mini"}
    reason = "tool_calls" if calls else "stop"
    if not request.get("stream"):
        message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        return 200, "application/json", json.dumps({**common, "choices": choices, "usage": usage})
    words = [{"content": word} for word in _words(reply)]
    deltas = [{"role": "assistant"}, *words, *({"tool_calls": [call]} for call in calls)]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}, {"choices": [], "usage": usage}]
    lines = [json.dumps({**common, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return 200, "text/event-stream", "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


def streamed_message(number, reply, request):
    given, produced = script.usage(number)
    usage = {"input_tokens": given - script.CACHED, "cache_read_input_tokens": script.CACHED, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    words = [{"type": "text_delta", "text": word} for word in _words(reply)]
    blocks = [({"type": "text", "text": ""}, words)] if words else []
    for index, call in enumerate(reply.calls):
        block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call.name, "input": {}}
        blocks.append((block, [{"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}]))
    events = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": produced}},
        {"type": "message_stop"},
    ]
    return 200, "text/event-stream", "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)


def _words(reply):
    return re.findall(r"\S+\s*", reply.text or "")


def _tool_call(call_id, index, call, request):
    name, arguments = call.name, call.arguments
    if call is script.PASS_ON:
        name = next(name for tool in request["tools"] if re.search("fines|transfer", name := tool["function"]["name"]))
        arguments = {"ask_fines": {"question": "Card C-4?"}, "transfer_to_agent": {"agent_name": "fines"}}.get(name, {})
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": call_id, "type": "function", "function": function}


APIS = {"completions": chat_completion, "messages": streamed_message}
"""By the last word of the route."""
