"""A request made ready to store. This needs no database, so it happens before the request waits for the writer."""

from collections import Counter

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Batch, Log, Span
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.neutral.step import Step
from turnscope_collector.store.packing import Fragments
from turnscope_collector.store.rows import LogRow, SpanRow
from turnscope_collector.store.rules import Rules

_NO_KEY_YET = 0


class PackedSpan(Struct, gc=False):
    trace_id: str
    row: SpanRow
    fragments: Fragments
    step: Step
    """The span as it reads without any log records."""


class PackedLog(Struct, gc=False):
    trace_id: str
    row: LogRow
    fragments: Fragments


class Parcel(Struct):
    spans: list[PackedSpan]
    logs: list[PackedLog]
    rejected_spans: int

    @classmethod
    def of(cls, batch: Batch, rules: Rules) -> "Parcel":
        batch = rules.scrub(batch) if rules.scrub else batch
        seen: Counter[int] = Counter()
        return cls(
            [_span(span, rules) for span in batch.spans], [_log(log, seen) for log in batch.logs], batch.rejected_spans
        )

    def trace_ids(self) -> list[str]:
        return [span.trace_id for span in self.spans] + [log.trace_id for log in self.logs]


def _span(span: Span, rules: Rules) -> PackedSpan:
    fragments = Fragments()
    row = SpanRow(
        trace_key=_NO_KEY_YET,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id,
        name=span.name,
        kind=span.kind,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        status_code=span.status_code,
        status_message=span.status_message,
        resource=span.origin.resource_json,
        scope=span.origin.scope_json,
        details=jsontext.encode(span.details) if span.details else None,
        attributes=fragments.attributes(span.attributes, span),
        events=fragments.events(span.events) if span.events else None,
        content_keys=[],
    )
    return PackedSpan(span.trace_id, row, fragments, read_step(span, (), rules.conversation_attribute))


def _log(log: Log, seen: Counter[int]) -> PackedLog:
    fragments = Fragments()
    attributes = fragments.attributes(log.attributes)
    body = None if log.body is None else fragments.body(log.body)
    # A log record has no id. Equal records in one request are distinct, and in two requests they are a resend.
    where = (log.trace_id, log.span_id, log.time_ns, log.observed_ns, log.origin.resource_json, log.origin.scope_json)
    what = (log.event_name, log.severity_number, log.severity_text, attributes, body, fragments.digests)
    identity = xxh3_64_intdigest(jsontext.encode((where, what)))
    seen[identity] += 1
    row = LogRow(
        trace_key=_NO_KEY_YET,
        digest=xxh3_64_intdigest(identity.to_bytes(8), seen[identity]),
        span_id=log.span_id,
        time_ns=log.time_ns,
        observed_ns=log.observed_ns,
        ordinal=log.ordinal,
        event_name=log.event_name,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        resource=log.origin.resource_json,
        scope=log.origin.scope_json,
        details=jsontext.encode(log.details) if log.details else None,
        attributes=attributes,
        body=body,
        content_keys=[],
    )
    return PackedLog(log.trace_id, row, fragments)
