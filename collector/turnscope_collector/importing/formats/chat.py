"""A list of chat messages, as providers' APIs take it and data sets keep it, made into the spans of its turns.

It has no ids or times. Its ids are a hash of all that it holds, so a second import adds nothing, and two conversations
that open alike stay two.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, groupby
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.json import decode_document
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.common.messages import MessageReader
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, TOO_LARGE, Entry, Problem
from turnscope_collector.importing.formats.format import MOST_REPLAYED_BYTES, Format
from turnscope_collector.importing.formats.otlp_json import Json, key_values, reading
from turnscope_collector.normalised.message import ASSISTANT, SYSTEM, TOOL_CALL, TOOL_RESULT, USER, Message, merged
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError

_DESCRIPTION = "a list of chat messages"
_LISTS = ("messages", "conversations", "conversation", "contents")
_SYSTEM_PROMPTS = ("system", "system_instruction", "systemInstruction")
_SHAREGPT_ROLES = {"gpt": ASSISTANT, "observation": "tool"}
_TICK_NS = 1_000

_READER = MessageReader()
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def gathered(items: Iterable[Entry | Problem]) -> Iterator[Entry | Problem]:
    """A file that opens with a lone message is one conversation, a message a line."""
    items = iter(items)
    if (first := next(items, None)) is None:
        return
    if not (isinstance(first, Entry) and _is_lone_message(first)):
        yield from chain([first], items)
        return
    body = bytearray(b"[" + first.body)
    for item in items:
        if isinstance(item, Entry) and _is_lone_message(item):
            body += b"," + item.body
        else:
            yield item
        if len(body) >= MAX_ENTRY_BYTES:
            yield Problem(first.place, f"{TOO_LARGE}. The file was not read")
            return
    yield Entry(first.place, bytes(body + b"]"))


def _is_lone_message(entry: Entry) -> bool:
    with suppress(ValueError, RecursionError):
        return _is_message(_fields(entry.body))
    return False


def _is_message(item: Any) -> bool:
    keys = mapping(item).keys()
    return ("role" in keys and bool(keys & {"content", "parts", "tool_calls"})) or keys >= {"from", "value"}


def _listed_messages(document: Any) -> list[Any] | None:
    candidates = map(document.get, _LISTS) if type(document) is dict else [document]
    return next((each for each in candidates if type(each) is list and each and _is_message(each[0])), None)


def _read(document: Any) -> Batch:
    with reading(_DESCRIPTION):
        request, given = mapping(document), _listed_messages(document) or []
        prompts = [
            {"role": SYSTEM, "parts": listed(mapping(prompt).get("parts", prompt))}
            for prompt in map(request.get, _SYSTEM_PROMPTS)
            if prompt
        ]
        messages = [each for raw in (*prompts, *given) for each in _READER.item(_from_sharegpt(raw))]
        spans = list(_Recorder(list(_with_whole_replies(messages)), request).spans())
    if not spans:
        raise InvalidInputError("this list of chat messages has no turn: it holds only system messages")
    return decode_document({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def _from_sharegpt(raw: Any) -> Any:
    if "role" in mapping(raw) or not (role := text(mapping(raw).get("from"))):
        return raw
    return {"role": _SHAREGPT_ROLES.get(role.lower(), role), "content": raw.get("value")}


def _with_whole_replies(messages: list[Message]) -> Iterator[Message]:
    """The Responses API lists a reply's reasoning, words and tool calls as items of their own."""
    for role, run in groupby(messages, lambda message: message.role):
        together = list(run)
        yield from [merged(together)] if role == ASSISTANT else together


class _Recorder:
    def __init__(self, messages: list[Message], request: Json) -> None:
        self._messages = messages
        self._texts = [b'{"role":%b,"parts":%b}' % (jsontext.encode(each.role), each.parts_json) for each in messages]
        tools = request.get("tools") or request.get("functions")
        self._settings = {
            names.REQUEST_MODEL: text(request.get("model")),
            names.TOOL_DEFINITIONS: jsontext.as_text(tools) if tools else None,
        }
        self._conversation_id = xxh3_128_hexdigest(jsontext.encode(self._settings) + b",".join(self._texts))
        self._clock = count(time.time_ns(), _TICK_NS)
        self._replayed_bytes = 0
        self._calls: dict[Any, Json] = {}

    def spans(self) -> Iterator[Json]:
        """A turn begins with the first of a row of prompts, or with a reply that nothing prompted."""
        said = [index for index, message in enumerate(self._messages) if message.role != SYSTEM]
        roles = [self._messages[index].role for index in said]
        starts = [index for at, index in enumerate(said) if not at or roles[at] == USER != roles[at - 1]]
        for start, end in zip(starts, [*starts[1:], len(self._messages)], strict=False):
            yield from self._turn(start, end)

    def _turn(self, start: int, end: int) -> Iterator[Json]:
        began, prompts = next(self._clock), []
        for index, message in enumerate(self._messages[start:end], start):
            if message.role == USER:
                prompts.append(self._texts[index])
            elif message.role == ASSISTANT:
                yield self._chat(start, index)
            for position, part in enumerate(message.parts):
                if part["type"] == TOOL_RESULT:
                    yield self._tool(start, f"{index}.{position}", part)
        asked = (b"[%b]" % b",".join(prompts)).decode() if prompts else None
        yield self._span(start, "", "invoke_agent", {names.IMPORTED: True, names.INPUT_MESSAGES: asked}, began)

    def _chat(self, turn: int, index: int) -> Json:
        self._calls = {part.get("id"): part for part in self._messages[index].parts if part["type"] == TOOL_CALL}
        first = 0
        if self._replayed_bytes >= MOST_REPLAYED_BYTES:
            # The previous reply is enough to tell which messages are new.
            first = next((at for at in range(index - 1, 0, -1) if self._messages[at].role == ASSISTANT), 0)
        context = b"[%b]" % b",".join(self._texts[first:index])
        self._replayed_bytes += len(context) + len(self._settings[names.TOOL_DEFINITIONS] or "")
        facts = {names.INPUT_MESSAGES: context.decode(), names.OUTPUT_MESSAGES: f"[{self._texts[index].decode()}]"}
        settings = self._settings | ({names.TOOL_DEFINITIONS: None} if first else {})
        return self._span(turn, str(index), "chat", settings | facts, next(self._clock))

    def _tool(self, turn: int, place: str, result: Json) -> Json:
        call = self._calls.get(result.get("id"), {})
        facts = {
            names.TOOL_NAME: result.get("name") or call.get("name"),
            names.TOOL_CALL_ID: result.get("id"),
            names.TOOL_ARGUMENTS: jsontext.as_text(call["arguments"]) if "arguments" in call else None,
            names.TOOL_RESULT: jsontext.as_text(result["response"]) if "response" in result else None,
        }
        return self._span(turn, place, "execute_tool", facts, next(self._clock))

    def _span(self, turn: int, place: str, operation: str, facts: Json, start_ns: int) -> Json:
        """`place` is that of its message in the list, and empty for the turn's own span."""
        trace_id = xxh3_128_hexdigest(f"{self._conversation_id} {turn}".encode())
        facts = {names.OPERATION: operation, names.CONVERSATION_ID: self._conversation_id, **facts}
        return {
            "traceId": trace_id,
            "spanId": xxh3_64_hexdigest(f"{trace_id}{place}".encode()),
            "parentSpanId": place and xxh3_64_hexdigest(trace_id.encode()),
            "name": operation,
            "startTimeUnixNano": start_ns,
            "endTimeUnixNano": next(self._clock),
            "attributes": key_values({key: value for key, value in facts.items() if value is not None}),
        }


FORMAT = Format(description=_DESCRIPTION, claims=lambda document: _listed_messages(document) is not None, read=_read)
