"""Builds OTLP requests by hand, for cases that no recording shows."""

import hashlib
import json
from dataclasses import dataclass, field

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

EPOCH_NS = 1_790_000_000 * 10**9


def span_id(label):
    return hashlib.sha256(label.encode()).digest()[:8]


def trace_id(label):
    return hashlib.sha256(label.encode()).digest()[:16]


def nanoseconds(seconds):
    return EPOCH_NS + round(seconds * 10**9)


def any_value(value):
    match value:
        case None:
            return AnyValue()
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case str():
            return AnyValue(string_value=value)
        case bytes():
            return AnyValue(bytes_value=value)
        case list():
            return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    return AnyValue(kvlist_value=KeyValueList(values=pairs(value)))


def pairs(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def said(role, *parts):
    """A message in the GenAI conventions. A string is a text part."""
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def user(*parts):
    return said("user", *parts)


def assistant(*parts):
    return said("assistant", *parts)


@dataclass
class Trace:
    """Collects spans. Each has a label, from which its id is made, and times in seconds."""

    label: str = "trace"
    spans: list = field(default_factory=list)

    def span(self, label, parent=None, at=(0, 1), attributes=None, name=None, error=None):
        span = Span(
            trace_id=trace_id(self.label),
            span_id=span_id(label),
            parent_span_id=span_id(parent) if parent else b"",
            name=name or label,
            start_time_unix_nano=nanoseconds(at[0]),
            end_time_unix_nano=nanoseconds(at[1]),
            attributes=pairs(attributes or {}),
            status=Status(code=Status.STATUS_CODE_ERROR, message=error) if error else None,
        )
        self.spans.append(span)
        return span

    def agent(self, label, parent=None, at=(0, 10), conversation=None, call=None, tokens=None, more=None, error=None):
        attributes = {"gen_ai.agent.name": label, "gen_ai.conversation.id": conversation, "gen_ai.agent.call.id": call}
        return self._step("invoke_agent", label, parent, at, {**attributes, **_usage(tokens), **(more or {})}, error)

    def chat(self, label, parent=None, at=(1, 2), given=(), reply=None, tokens=None, more=None, error=None):
        attributes = {
            "gen_ai.input.messages": json.dumps(list(given)) if given else None,
            "gen_ai.output.messages": json.dumps([reply]) if reply else None,
        }
        return self._step("chat", label, parent, at, {**attributes, **_usage(tokens), **(more or {})}, error)

    def tool(self, label, parent=None, at=(3, 4), arguments=None, result=None, more=None, error=None):
        attributes = {
            "gen_ai.tool.name": label,
            "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
            "gen_ai.tool.call.result": result,
        }
        return self._step("execute_tool", label, parent, at, {**attributes, **(more or {})}, error)

    def log(self, span, at=1, body=None, attributes=None, event_name=""):
        return LogRecord(
            trace_id=trace_id(self.label),
            span_id=span_id(span),
            time_unix_nano=nanoseconds(at),
            event_name=event_name,
            body=any_value(body),
            attributes=pairs(attributes or {}),
        )

    def _step(self, operation, label, parent, at, attributes, error):
        given = {key: value for key, value in attributes.items() if value is not None}
        return self.span(
            label, parent, at, {"gen_ai.operation.name": operation, **given}, f"{operation} {label}", error
        )


def _usage(tokens):
    return dict(zip(("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"), tokens or (), strict=False))


def turn(label, at, history, prompt, answer, conversation=None, tokens=(10, 5), more=None):
    """The spans of a whole turn with one LLM call, in a trace of its own."""
    trace = Trace(label)
    trace.chat(f"{label} chat", label, (at + 0.1, at + 0.8), [*history, user(prompt)], assistant(answer), tokens, more)
    trace.agent(label, at=(at, at + 0.9), conversation=conversation, call=label)
    return trace.spans


def spans_request(spans, scope="tests", resource=None):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.extend(pairs({"service.name": "tests", **(resource or {})}))
    group.scope_spans.add(spans=spans).scope.name = scope
    return request.SerializeToString()


def logs_request(logs):
    request = ExportLogsServiceRequest()
    request.resource_logs.add().scope_logs.add(log_records=logs)
    return request.SerializeToString()
