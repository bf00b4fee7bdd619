"""Joins the chunks of a streamed response into the response that the same API gives unstreamed."""

from collections import defaultdict
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.dialects.values import listed, mapping, text

Raw = dict[str, Any]


def from_event_stream(body: str) -> list[Any]:
    """The chunks in the body of a response of server-sent events."""
    return [jsontext.structured(line[5:]) for line in body.split("\n") if line.startswith("data:")]


def from_lines(body: str) -> list[Any]:
    return [*map(jsontext.structured, body.split("\n"))]


def joined(items: list[Any]) -> Raw | None:
    """None unless these are chunks."""
    chunks = [item for item in items if type(item) is dict]
    kinds = [text(chunk.get("type")) or "" for chunk in chunks]
    if any("delta" in _first(chunk.get("choices")) for chunk in chunks):
        return _openai(chunks)
    if any(kind.startswith("response.") for kind in kinds):
        return _openai_responses(chunks, kinds)
    if "message_start" in kinds or "content_block_delta" in kinds:
        return _anthropic(chunks)
    if any("contentBlockDelta" in chunk for chunk in chunks):
        return _bedrock(chunks)
    if len(chunks) > 1 and "candidates" in chunks[0]:
        return _gemini(chunks)
    if len(chunks) > 1 and "done" in chunks[0]:
        return _ollama(chunks)
    if len(chunks) > 1 and "text" in _first(chunks[0].get("choices")):
        choices = [_first(chunk.get("choices")) for chunk in chunks]
        return _latest(chunks) | {"choices": [_latest(choices) | {"text": _text(choices, "text")}]}
    if len(chunks) > 1 and set(kinds) == {"AIMessageChunk"} and (words := _text(chunks, "content")):
        return _latest(chunks) | {"content": words}
    return None


def _openai(chunks: list[Raw]) -> Raw:
    choices = [choice for chunk in chunks if not (choice := _first(chunk.get("choices"))).get("index")]
    deltas = [mapping(choice.get("delta")) for choice in choices]
    calls: dict[str | None, list[Raw]] = defaultdict(list)
    for delta in deltas:
        for call in map(mapping, listed(delta.get("tool_calls"))):
            calls[text(call.get("index"))].append({"id": call.get("id"), **mapping(call.get("function"))})
    message = {
        "role": "assistant",
        "content": _text(deltas, "content"),
        "reasoning_content": _text(deltas, "reasoning_content") or _text(deltas, "reasoning"),
        "tool_calls": [_latest(pieces) | {"arguments": _text(pieces, "arguments")} for pieces in calls.values()],
    }
    return _latest(chunks) | {"choices": [{"message": message, "finish_reason": _latest(choices).get("finish_reason")}]}


def _openai_responses(chunks: list[Raw], kinds: list[str]) -> Raw:
    response = mapping(_latest(chunks).get("response"))
    deltas = [chunk for chunk, kind in zip(chunks, kinds, strict=True) if kind == "response.output_text.delta"]
    return response | {"output": response.get("output") or [{"role": "assistant", "content": _text(deltas, "delta")}]}


def _anthropic(chunks: list[Raw]) -> Raw:
    message = mapping(_latest(chunks).get("message"))
    blocks: dict[str | None, list[Raw]] = defaultdict(list)
    for chunk in chunks:
        if "index" in chunk:
            blocks[text(chunk["index"])].append(mapping(chunk.get("content_block") or chunk.get("delta")))
    content = []
    for pieces in blocks.values():
        if arguments := _text(pieces, "partial_json"):
            content.append(pieces[0] | {"input": arguments})
        elif thought := _text(pieces, "thinking"):
            content.append({"type": "thinking", "thinking": thought})
        else:
            content.append({"type": "text", "text": words} if (words := _text(pieces, "text")) else pieces[0])
    return message | {
        "role": "assistant",
        "content": content,
        "stop_reason": _latest([mapping(chunk.get("delta")) for chunk in chunks]).get("stop_reason"),
        "usage": _latest([mapping(each.get("usage")) for each in (message, *chunks)]),
    }


def _bedrock(chunks: list[Raw]) -> Raw:
    blocks: dict[str | None, list[Raw]] = defaultdict(list)
    for chunk in chunks:
        if block := mapping(chunk.get("contentBlockStart") or chunk.get("contentBlockDelta")):
            blocks[text(block.get("contentBlockIndex"))].append(mapping(block.get("start") or block.get("delta")))
    content: list[Raw] = []
    for pieces in blocks.values():
        if use := [mapping(piece["toolUse"]) for piece in pieces if "toolUse" in piece]:
            content.append({"toolUse": use[0] | {"input": _text(use, "input")}})
        elif thought := _text([mapping(piece.get("reasoningContent")) for piece in pieces], "text"):
            content.append({"type": "reasoning", "content": thought})
        else:
            content.append({"text": _text(pieces, "text")})
    ending = _latest(chunks)
    message = {"role": "assistant", "content": content}
    return mapping(ending.get("metadata")) | mapping(ending.get("messageStop")) | {"output": {"message": message}}


def _gemini(chunks: list[Raw]) -> Raw:
    candidates = [_first(chunk.get("candidates")) for chunk in chunks]
    pieces = [mapping(part) for each in candidates for part in listed(mapping(each.get("content")).get("parts"))]
    spoken = [
        {
            "text": _text([piece for piece in pieces if bool(piece.get("thought")) is thought], "text"),
            "thought": thought,
        }
        for thought in (True, False)
    ]
    parts = [part for part in spoken if part["text"]] + [piece for piece in pieces if piece.get("text") is None]
    return _latest(chunks) | {"candidates": [_latest(candidates) | {"content": {"role": "model", "parts": parts}}]}


def _ollama(chunks: list[Raw]) -> Raw:
    messages = [mapping(chunk.get("message")) for chunk in chunks]
    words = _text(messages, "content") or _text(chunks, "response")
    return _latest(chunks) | {"message": _latest(messages) | {"role": "assistant", "content": words}}


def _first(value: Any) -> Raw:
    return mapping(value[0]) if type(value) is list and value else {}


def _text(pieces: list[Raw], key: str) -> str:
    return "".join([piece[key] for piece in pieces if type(piece.get(key)) is str])


def _latest(pieces: list[Raw]) -> Raw:
    """The last value that each key had."""
    return {key: value for piece in pieces for key, value in piece.items() if value}
