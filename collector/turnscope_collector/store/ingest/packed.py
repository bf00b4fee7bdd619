"""A request's records as rows, with their repeated content cut out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Batch, Log, Span
from turnscope_collector.dialects.assistants import registry as assistants
from turnscope_collector.dialects.evaluation.registry import stand_in_trace_id
from turnscope_collector.dialects.evaluation.standard import is_result
from turnscope_collector.dialects.notices import is_notice
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.content.packing import Fragments
from turnscope_collector.store.rows import LogRow, SpanRow, trace_digest
from turnscope_collector.store.rows.facts import Member
from turnscope_collector.store.rules import Rules

Record = TypeVar("Record", SpanRow, LogRow)


class Sessions(Struct):
    """What a request holds of coding assistants' sessions."""

    members: set[Member] = field(default_factory=set)
    trace_ids: dict[str, None] = field(default_factory=dict)
    """Of the sessions that have telemetry. Each needs its trace, even if no record is kept there."""

    def add(self, route: assistants.Route) -> int:
        """Returns the digest of the trace that keeps the record."""
        digest, session_digest = trace_digest(route.trace_id), trace_digest(route.session_trace_id)
        self.members.add((digest, session_digest))
        if route.needs_session:
            self.members.add((session_digest, session_digest))
            self.trace_ids[route.session_trace_id] = None
        return digest


class Packed(Struct):
    """The inbox stores this, so its fields are part of the database's format."""

    trace_ids: list[str] = []
    spans: list[SpanRow] = []
    logs: list[LogRow] = []
    contents: dict[int, bytes] = {}
    spanless_traces: set[int] = set()
    """Traces with a score or a notice, which count without the span that they name."""
    sessions: Sessions = field(default_factory=Sessions)
    rejected_spans: int = 0

    @property
    def has_only_inner_spans(self) -> bool:
        return not self.logs and all(row.parent_span_id for row in self.spans)

    @classmethod
    def joined(cls, requests: Sequence["Packed"]) -> "Packed":
        whole = cls()
        for each in requests:
            whole.trace_ids += each.trace_ids
            whole.spans += each.spans
            whole.logs += each.logs
            whole.contents |= each.contents
            whole.spanless_traces |= each.spanless_traces
            whole.sessions.members |= each.sessions.members
        return whole


class Request(NamedTuple):
    packed: Packed
    steps: dict[str, dict[str, Step]]
    """What its spans say without their log records, by trace id and span id."""
    file_rows: list[Log]
    """Its rows of coding assistants' session files."""


def pack(pieces: Iterable[Batch], rules: Rules) -> Request:
    request = Request(packed := Packed(), defaultdict(dict), [])
    log_counts: Counter[int] = Counter()
    for piece in map(rules.scrub, pieces) if rules.scrub else pieces:
        for span in piece.spans:
            if span.span_id not in (steps := request.steps[span.trace_id]):
                packed.spans.append(_span(span, packed.contents))
                steps[span.span_id] = step = read_step(span, (), rules.conversation_attribute)
                if step.producer == assistants.DIALECT.name and (route := assistants.route(span)):
                    packed.sessions.add(route)
        for log in piece.logs:
            _add_log(request, log, _log(log, packed.contents, log_counts))
        packed.rejected_spans += piece.rejected_spans
    packed.trace_ids = list(dict.fromkeys([*request.steps, *packed.trace_ids, *packed.sessions.trace_ids]))
    return request


def _add_log(request: Request, log: Log, row: LogRow) -> None:
    packed, trace_id = request.packed, log.trace_id or stand_in_trace_id(log) or ""
    if is_result(log) or (log.trace_id and is_notice(log)):
        row.trace_key = trace_digest(trace_id)
        packed.spanless_traces.add(row.trace_key)
    elif route := assistants.route(log):
        row.trace_key, row.session_id, trace_id = packed.sessions.add(route), route.session_id, route.trace_id
        if not route.needs_session:
            request.file_rows.append(log)
    packed.logs.append(row)
    packed.trace_ids.append(trace_id)


def _span(span: Span, contents: dict[int, bytes]) -> SpanRow:
    fragments = Fragments(contents)
    row = SpanRow(
        trace_key=trace_digest(span.trace_id),
        trace_id=span.trace_id,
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
        content_keys=fragments.digests,
        size=fragments.size(),
    )
    return _with_own_size(row)


def _log(log: Log, contents: dict[int, bytes], counts: Counter[int]) -> LogRow:
    fragments = Fragments(contents)
    attributes = fragments.attributes(log.attributes)
    body = None if log.body is None else fragments.body(log.body)
    # A log record has no id. Equal records in one request are distinct, and in two requests they are a resend.
    where = (log.trace_id, log.span_id, log.time_ns, log.observed_ns, log.origin.resource_json, log.origin.scope_json)
    what = (log.event_name, log.severity_number, log.severity_text, attributes, body, fragments.digests)
    identity = xxh3_64_intdigest(jsontext.encode((where, what)))
    counts[identity] += 1
    row = LogRow(
        trace_key=trace_digest(log.trace_id),
        trace_id=log.trace_id or None,
        digest=xxh3_64_intdigest(identity.to_bytes(8), counts[identity]),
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
        content_keys=fragments.digests,
        size=fragments.size(),
    )
    return _with_own_size(row)


def _with_own_size(row: Record) -> Record:
    row.size += sum([len(value) for value in astuple(row) if type(value) in (str, bytes)])
    return row
