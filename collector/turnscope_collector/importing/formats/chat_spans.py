"""The spans that an agent would have sent, had it held a conversation that is known only by its messages.

Ids come from the data, so a second import adds nothing. With no id of its own a conversation is known by all that it
holds, so that two which open alike stay two.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest, xxh3_128, xxh3_128_hexdigest

from turnscope_collector import jsontext
from turnscope_collector.dialects.values import text
from turnscope_collector.importing.formats.format import MOST_REPLAYED_BYTES
from turnscope_collector.importing.formats.otlp_json import Json, key_values
from turnscope_collector.normalised.message import ASSISTANT, SYSTEM, TOOL_CALL, TOOL_RESULT, USER, Message
from turnscope_schemas import attributes as names

_TICK_NS = 1_000


class Said(NamedTuple):
    message: Message
    at_ns: int | None


class Recorder:
    def __init__(self, said: list[Said], request: Json, conversation_id: str | None) -> None:
        self._messages, self._times = [each.message for each in said], [each.at_ns for each in said]
        self._texts = [
            b'{"role":%b,"parts":%b}' % (jsontext.encode(each.role), each.parts_json) for each in self._messages
        ]
        tools = request.get("tools") or request.get("functions")
        self._settings = {
            names.REQUEST_MODEL: text(request.get("model")),
            names.TOOL_DEFINITIONS: jsontext.as_text(tools) if tools else None,
        }
        self._conversation_id = conversation_id or xxh3_128_hexdigest(
            jsontext.encode(self._settings) + b",".join(self._texts)
        )
        self._now_ns = next(filter(None, self._times), time.time_ns()) - _TICK_NS
        self._trace_id = ""
        self._replayed_bytes = 0
        self._calls: dict[str | None, Json] = {}

    def spans(self) -> Iterator[Json]:
        """A turn begins with the first of a row of prompts, or with a reply that nothing prompted."""
        said = [index for index, message in enumerate(self._messages) if message.role != SYSTEM]
        roles = [self._messages[index].role for index in said]
        starts = [index for at, index in enumerate(said) if not at or roles[at] == USER != roles[at - 1]]
        # A turn's id depends on nothing after its prompt, so it stays the same as a named conversation grows.
        so_far = xxh3_128(self._conversation_id.encode())
        for start, end in zip(starts, [*starts[1:], len(self._messages)], strict=False):
            so_far.update(self._texts[start])
            self._trace_id = so_far.hexdigest()
            yield from self._turn(start, end)
            so_far.update(b"".join(self._texts[start:end]))

    def _turn(self, start: int, end: int) -> Iterator[Json]:
        began, prompts = self._advance(start), []
        for index, message in enumerate(self._messages[start:end], start):
            if message.role == USER:
                prompts.append(self._texts[index])
            elif message.role == ASSISTANT:
                yield self._span(index, str(index - start), "chat", self._chat(index))
            for position, part in enumerate(message.parts):
                if part["type"] == TOOL_RESULT:
                    yield self._span(index, f"{index - start}.{position}", "execute_tool", self._tool(part))
        facts = {
            names.IMPORTED: True,
            names.INPUT_MESSAGES: (b"[%b]" % b",".join(prompts)).decode() if prompts else None,
        }
        yield self._span(end - 1, "", "invoke_agent", facts) | {"startTimeUnixNano": began}

    def _chat(self, index: int) -> Json:
        self._calls = {part.get("id"): part for part in self._messages[index].parts if part["type"] == TOOL_CALL}
        first = 0
        if self._replayed_bytes >= MOST_REPLAYED_BYTES:
            # The previous reply is enough to tell which messages are new.
            first = next((at for at in range(index - 1, 0, -1) if self._messages[at].role == ASSISTANT), 0)
        context = b"[%b]" % b",".join(self._texts[first:index])
        self._replayed_bytes += len(context) + len(self._settings[names.TOOL_DEFINITIONS] or "")
        facts = {names.INPUT_MESSAGES: context.decode(), names.OUTPUT_MESSAGES: f"[{self._texts[index].decode()}]"}
        return self._settings | ({names.TOOL_DEFINITIONS: None} if first else {}) | facts

    def _tool(self, result: Json) -> Json:
        call = self._calls.get(result.get("id"), {})
        return {
            names.TOOL_NAME: result.get("name") or call.get("name"),
            names.TOOL_CALL_ID: result.get("id"),
            names.TOOL_ARGUMENTS: jsontext.as_text(call["arguments"]) if "arguments" in call else None,
            names.TOOL_RESULT: jsontext.as_text(result["response"]) if "response" in result else None,
        }

    def _span(self, last: int, place: str, operation: str, facts: Json) -> Json:
        """It ends with the message at `last`. `place` tells it from the turn's others, and is empty for the root."""
        # Another answer to the same prompt is another span, or it would be dropped as a resend.
        content = self._texts[last] if place else b""
        facts = {names.OPERATION: operation, names.CONVERSATION_ID: self._conversation_id, **facts}
        return {
            "traceId": self._trace_id,
            "spanId": xxh3_64_hexdigest(f"{self._trace_id}{place}".encode() + content),
            "parentSpanId": place and xxh3_64_hexdigest(self._trace_id.encode()),
            "name": operation,
            "startTimeUnixNano": self._advance(None),
            "endTimeUnixNano": self._advance(last),
            "attributes": key_values({key: value for key, value in facts.items() if value is not None}),
        }

    def _advance(self, index: int | None) -> int:
        """The order of the messages is certain, and their times are not."""
        self._now_ns = max(self._now_ns + _TICK_NS, 0 if index is None else self._times[index] or 0)
        return self._now_ns
