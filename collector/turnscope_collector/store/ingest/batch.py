"""A request made ready to store. This is most of the work and needs no database, so any process can do it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeVar

import pyarrow as pa
from msgspec import Struct, field
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from turnscope_collector import error_log, jsontext
from turnscope_collector.decode.records import Batch, Log, Span
from turnscope_collector.dialects.assistants import registry as assistants
from turnscope_collector.dialects.evaluation.registry import stand_in_trace_id
from turnscope_collector.dialects.evaluation.standard import is_result
from turnscope_collector.dialects.notices import is_notice
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.content.packing import Fragments
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.rows import ContentRow, LogRow, SpanRow, trace_digest
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.sessions import Member

Record = TypeVar("Record", SpanRow, LogRow)

# Storing turns takes twice as long as storing a few spans, so a small request is answered before it is derived.
_FEWEST_SPANS_TO_DERIVE = 64
# Large values cost more to read back than to derive while they are at hand.
_FEWEST_BYTES_TO_DERIVE = 2**19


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


class PreparedBatch(Struct, eq=False):
    trace_ids: list[str]
    spans: pa.Table
    logs: pa.Table
    contents: pa.Table
    derived_rows: DerivedRows | None
    """The turns, which are used for each trace that has no other spans or logs."""
    rejected_spans: int
    own_prices: OwnPrices
    """Those that the turns were priced by. The user may change them before the batch is written."""
    spanless_traces: set[int]
    """Traces with a score or a notice, which count without the span that they name."""
    sessions: Sessions

    @property
    def size(self) -> int:
        """Bytes of facts."""
        return int(self.contents.nbytes + self.spans.nbytes + self.logs.nbytes)

    @classmethod
    def of(cls, pieces: Iterable[Batch], rules: Rules) -> "PreparedBatch":
        contents: dict[int, bytes] = {}
        steps: dict[str, dict[str, Step]] = defaultdict(dict)
        spans: list[SpanRow] = []
        logs: list[LogRow] = []
        logged_trace_ids: list[str] = []
        log_counts: Counter[int] = Counter()
        rejected_spans = 0
        spanless_traces: set[int] = set()
        sessions = Sessions()
        file_rows: list[Log] = []
        for piece in map(rules.scrub, pieces) if rules.scrub else pieces:
            for span in piece.spans:
                if span.span_id not in (trace_steps := steps[span.trace_id]):
                    spans.append(_span(span, contents))
                    trace_steps[span.span_id] = step = read_step(span, (), rules.conversation_attribute)
                    if step.producer == assistants.DIALECT.name and (route := assistants.route(span)):
                        sessions.add(route)
            for log in piece.logs:
                logs.append(_log(log, contents, log_counts))
                logged_trace_ids.append(log.trace_id or stand_in_trace_id(log) or "")
                if is_result(log) or (log.trace_id and is_notice(log)):
                    logs[-1].trace_key = trace_digest(logged_trace_ids[-1])
                    spanless_traces.add(logs[-1].trace_key)
                elif route := assistants.route(log):
                    logs[-1].trace_key, logged_trace_ids[-1] = sessions.add(route), route.trace_id
                    logs[-1].session_id = route.session_id
                    file_rows += () if route.needs_session else [log]
            rejected_spans += piece.rejected_spans
        try:
            derived_rows = None
            is_large = sum([row.size for row in spans]) >= _FEWEST_BYTES_TO_DERIVE
            if is_large or len(spans) + len(file_rows) >= _FEWEST_SPANS_TO_DERIVE:
                assistants.add_session_steps(steps, file_rows, {})
                derived_rows = DerivedRows.of(steps, rules.own_prices)
        except Exception as error:
            error_log.record(error)
            # The facts come first. The writer tries again a trace at a time, and records the problem.
            derived_rows = None
        return cls(
            list(dict.fromkeys([*steps, *logged_trace_ids, *sessions.trace_ids])),
            as_table(SpanRow, spans),
            as_table(LogRow, logs),
            as_table(ContentRow, list(map(ContentRow, contents, contents.values()))),
            derived_rows,
            rejected_spans,
            rules.own_prices,
            spanless_traces,
            sessions,
        )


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
