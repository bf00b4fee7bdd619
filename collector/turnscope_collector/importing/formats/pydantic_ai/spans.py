"""Turns what `all_messages_json()` or `new_messages_json()` wrote into the spans that its runs would have sent.

Ids come from the data, so importing a history again, or a longer one that starts with it, doubles nothing.
"""

import time
from collections import Counter
from itertools import accumulate
from typing import Any

from msgspec.structs import asdict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Span, Status
from xxhash import xxh3_64_digest, xxh3_128_digest

from turnscope_collector import jsontext
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects import values
from turnscope_collector.importing.formats.format import MOST_REPLAYED_BYTES, Format
from turnscope_collector.importing.formats.otlp_json import nanoseconds
from turnscope_collector.importing.formats.pydantic_ai.history import History, Message, Part, Run, read_history
from turnscope_collector.importing.formats.pydantic_ai.parts import as_telemetry, result_of
from turnscope_schemas import attributes as names
from turnscope_schemas import pydantic_ai as own
from turnscope_schemas.errors import InvalidInputError

_TICK_NS = 1_000
_USAGE = {
    names.INPUT_TOKENS: ("input_tokens", "request_tokens"),
    names.OUTPUT_TOKENS: ("output_tokens", "response_tokens"),
    names.CACHE_READ_TOKENS: ("cache_read_tokens",),
    names.CACHE_WRITE_TOKENS: ("cache_write_tokens",),
    names.REASONING_TOKENS: ("output_reasoning_tokens",),
}


def is_history(document: Any) -> bool:
    first = document[0] if type(document) is list and document else None
    return type(first) is dict and first.get("kind") in ("request", "response") and "parts" in first


def history_as_otlp(document: Any) -> bytes:
    """A protobuf traces request. Raises `InvalidInputError`."""
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    scope.scope.name = own.SCOPE
    try:
        _Recorder(read_history(document), scope).record()
    except RecursionError:
        raise InvalidInputError("this message history is nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(f"this message history holds a value that is out of range: {error}") from None
    return request.SerializeToString()


FORMAT = Format(
    description="a Pydantic AI message history",
    claims=is_history,
    read=lambda document: decode_protobuf(history_as_otlp(document), "traces"),
)


class _Recorder:
    def __init__(self, history: History, scope: ScopeSpans) -> None:
        self._messages, self._runs, self._scope = history.messages, history.runs, scope
        spelled = [list(map(jsontext.encode, as_telemetry(message))) for message in self._messages]
        self._texts = [text for texts in spelled for text in texts]
        self._offsets = [0, *accumulate(map(len, spelled))]
        self._replayed_bytes = 0
        self._calls: dict[str | None, Part] = {}
        self._sightings: Counter[bytes] = Counter()
        stamps = (_time_of(message) for message in self._messages[self._runs[0].start :])
        self._now_ns = next(filter(None, stamps), time.time_ns())

    def record(self) -> None:
        runs = self._runs
        for before, run, after in zip([None, *runs], runs, [*runs[1:], None], strict=False):
            is_at_an_end = any(not other or other.conversation_id != run.conversation_id for other in (before, after))
            self._run(run, is_at_an_end)

    def _run(self, run: Run, is_at_an_end: bool) -> None:
        messages = self._messages[run.start : run.end]
        agent = self._span(run, "invoke_agent", "", "agent", self._advance(_time_of(messages[0])))
        results: list[Part] = []
        for index, message in enumerate(messages, run.start):
            if message.kind == "response":
                self._chat(run, index, agent, is_needed=is_at_an_end and index <= run.start + 1)
                continue
            results = [part for part in message.parts if part.is_result]
            for part in results:
                self._tool(run, part, agent)
            self._advance(_time_of(message))
        agent.end_time_unix_nano = self._advance(None)
        first = 0 if is_at_an_end or self._replayed_bytes < MOST_REPLAYED_BYTES else run.start
        output = next(
            (self._calls.get(part.tool_call_id) for part in results if part.content == own.OUTPUT_ACCEPTED), None
        )
        facts = {
            names.IMPORTED: True,
            own.ALL_MESSAGES: self._replay(first, run.end),
            own.NEW_MESSAGE_INDEX: self._offsets[run.start] - self._offsets[first],
            own.FINAL_RESULT: output and jsontext.as_text(output.args),
        }
        _describe(agent, facts, "The run was interrupted." if messages[-1].state == "interrupted" else None)

    def _chat(self, run: Run, index: int, agent: Span, is_needed: bool) -> None:
        reply = self._messages[index]
        request = self._messages[index - 1] if index else reply
        self._calls |= {part.tool_call_id: part for part in reply.parts if part.part_kind == "tool-call"}
        output = self._replay(index, index + 1)
        start = self._advance(nanoseconds(reply.request_timestamp))
        span = self._span(run, "chat", reply.model_name, output, start, agent)
        span.end_time_unix_nano = self._advance(nanoseconds(reply.timestamp))
        # The previous reply is enough to tell which messages are new.
        first = 0 if is_needed or self._replayed_bytes < MOST_REPLAYED_BYTES else max(run.start, index - 3)
        usage = reply.usage or {}
        instructions = request.instructions and jsontext.dumps([{"type": "text", "content": request.instructions}])
        facts = {
            names.INPUT_MESSAGES: self._replay(first, index),
            names.OUTPUT_MESSAGES: output,
            names.SYSTEM_INSTRUCTIONS: instructions,
            names.RESPONSE_MODEL: reply.model_name,
            names.PROVIDER: reply.provider_name,
            names.RESPONSE_ID: reply.provider_response_id,
            names.FINISH_REASONS: reply.finish_reason,
            own.COST: values.amount(usage.get("cost")),
        }
        _describe(span, facts | {name: values.count(values.first(usage, keys)) for name, keys in _USAGE.items()})

    def _tool(self, run: Run, part: Part, agent: Span) -> None:
        if part.outcome == "denied":
            decision = agent.events.add(name=own.APPROVAL_EVENT, time_unix_nano=self._now_ns)
            decision.attributes.add(key=names.TOOL_CALL_ID).value.string_value = part.tool_call_id or ""
        never_ran = part.outcome in ("denied", "skipped", "interrupted") or (
            part.retry and part.retry.cause == "unknown_tool"
        )
        if never_ran or part.tool_kind == "output" or part.content == own.OUTPUT_ACCEPTED:
            return
        span = self._span(run, "execute_tool", part.tool_name, part.tool_call_id, self._advance(None), agent)
        span.end_time_unix_nano = max(self._now_ns, nanoseconds(part.timestamp) or 0)
        call, result = self._calls.get(part.tool_call_id), jsontext.as_text(result_of(part))
        facts = {
            names.TOOL_NAME: part.tool_name,
            names.TOOL_CALL_ID: part.tool_call_id,
            names.TOOL_ARGUMENTS: jsontext.as_text(call.args) if call and call.args is not None else None,
            names.TOOL_RESULT: result,
        }
        is_retry = part.outcome == "retried" or part.part_kind == "retry-prompt"
        if is_retry:
            retry = asdict(part.retry) if part.retry else {}
            retry["cause"] = retry.get("cause") or ("model_retry" if type(part.content) is str else "validation_error")
            facts |= {own.RETRY_PREFIX + name: value for name, value in retry.items()}
        _describe(span, facts, (result or "failed") if is_retry or part.outcome == "failed" else None)

    def _span(
        self, run: Run, operation: str, subject: str | None, mark: str | None, start_ns: int, parent: Span | None = None
    ) -> Span:
        """`mark` tells it from the run's other spans, wherever a trimmed copy of the history begins."""
        identity = xxh3_64_digest(jsontext.encode([run.run_id, operation, mark]))
        self._sightings[identity] += 1
        span: Span = self._scope.spans.add(
            trace_id=xxh3_128_digest(f"history {run.run_id}".encode()),
            span_id=xxh3_64_digest(identity, self._sightings[identity]),
            parent_span_id=parent.span_id if parent else b"",
            name=f"{operation} {subject or ''}".strip(),
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=start_ns,
        )
        ids = {names.AGENT_CALL_ID: run.run_id, names.CONVERSATION_ID: run.conversation_id}
        _describe(span, {names.OPERATION: operation, **ids})
        return span

    def _replay(self, start: int, end: int) -> str:
        text = b"[%b]" % b",".join(self._texts[self._offsets[start] : self._offsets[end]])
        self._replayed_bytes += len(text)
        return text.decode()

    def _advance(self, moment_ns: int | None) -> int:
        """The history's order is certain and its clocks are not: a provider's may count whole seconds."""
        self._now_ns = max(self._now_ns + _TICK_NS, moment_ns or 0)
        return self._now_ns


def _describe(span: Span, facts: dict[str, Any], error: str | None = None) -> None:
    fields = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
    for key, value in facts.items():
        if value:
            setattr(span.attributes.add(key=key).value, fields[type(value)], value)
    if error:
        span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=error))


def _time_of(message: Message) -> int | None:
    stamps = [message.timestamp, *(part.timestamp for part in message.parts)]
    return max(filter(None, map(nanoseconds, stamps)), default=None)
