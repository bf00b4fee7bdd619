"""Notices that a span has begun. Each is made into that span as it was then, ending when it was last heard of."""

from msgspec.structs import replace

from turnscope_collector.decode.records import Log, Origin, Span
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common.events import EVENT_NAME
from turnscope_schemas import attributes as names

_LOGFIRE_TYPE, _LOGFIRE_PARENT = "logfire.span_type", "logfire.pending_parent_id"


def is_notice(log: Log) -> bool:
    return names.NOTICE_EVENT in (log.event_name, log.attributes.get(EVENT_NAME))


def announced_by_log(log: Log) -> Span | None:
    """turnscope's exporter sends these."""
    if not (log.span_id and is_notice(log)):
        return None
    attributes, heard_ns = dict(log.attributes), log.order[0]
    duration_ns = values.amount(attributes.pop(names.NOTICE_DURATION, None)) or 0
    return Span(
        trace_id=log.trace_id,
        span_id=log.span_id,
        parent_span_id=_parent(attributes.pop(names.NOTICE_PARENT_ID, None)),
        name=values.text(attributes.pop(names.NOTICE_SPAN_NAME, None)) or "",
        kind=0,
        start_ns=heard_ns - int(min(duration_ns, heard_ns)),
        end_ns=heard_ns,
        status_code=0,
        status_message="",
        events=[],
        details={},
        origin=Origin.of(log.origin.resource, {"name": values.text(attributes.pop(names.NOTICE_SCOPE, None)) or ""}),
        attributes=attributes,
    )


def announced_by_span(span: Span) -> Span | None:
    """Logfire's pending span is a child of the span that it announces."""
    if span.attributes.get(_LOGFIRE_TYPE) != "pending_span" or not span.parent_span_id:
        return None
    attributes = {key: value for key, value in span.attributes.items() if key not in (_LOGFIRE_TYPE, _LOGFIRE_PARENT)}
    parent = _parent(span.attributes.get(_LOGFIRE_PARENT))
    return replace(span, span_id=span.parent_span_id, parent_span_id=parent, attributes=attributes)


def _parent(value: object) -> str | None:
    span_id = values.text(value) or ""
    return span_id.lower() if span_id.strip("0") else None
