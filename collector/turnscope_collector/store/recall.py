"""Reads spans and log records back from the facts, just as they were decoded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Event, Log, Origin, Span
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.store.packing import unpacked
from turnscope_collector.store.rows import LogRow, SpanRow
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace
from turnscope_schemas.format import read_setting


def read_missing_steps(tables: Tables, traces: Iterable[Trace]) -> None:
    """Complete each trace's `steps`."""
    unread = {trace.key: trace for trace in traces if len(trace.steps) < len(trace.span_ids)}
    if not unread:
        return
    span_rows = _unread_rows(tables, SpanRow, unread)
    log_rows = _unread_rows(tables, LogRow, unread)
    keys = {key for row in (*span_rows, *log_rows) for key in row.content_keys}
    contents = dict(tables.select(f"SELECT content_key, fragment FROM facts.contents WHERE content_key {among(keys)}"))
    logs: dict[tuple[int, str | None], list[Log]] = defaultdict(list)
    # Sorted, so that records with equal times keep one order however they arrived.
    for row in sorted(log_rows, key=lambda row: row.digest):
        logs[row.trace_key, row.span_id].append(_log(row, unread[row.trace_key].trace_id, contents))
    attribute = read_setting(tables.connection, "conversation_attribute")
    for row in span_rows:
        trace = unread[row.trace_key]
        its_logs = sorted(logs.get((row.trace_key, row.span_id), ()), key=lambda log: log.order)
        trace.steps[row.span_id] = read_step(_span(row, trace.trace_id, contents), its_logs, attribute)


def _unread_rows(tables: Tables, kind: type[SpanRow | LogRow], traces: Mapping[int, Trace]) -> Sequence[Any]:
    query = f"SELECT {', '.join(kind.__struct_fields__)} FROM {kind.table} WHERE trace_key {among(traces)}"
    rows = [kind(*columns) for columns in tables.select(query)]
    return [row for row in rows if row.span_id not in traces[row.trace_key].steps]


def _fragments(keys: list[int], contents: Mapping[int, str]) -> Iterator[str]:
    return map(contents.__getitem__, keys)


@lru_cache(64)
def _origin(resource: str, scope: str) -> Origin:
    return Origin.of(jsontext.parse(resource), jsontext.parse(scope))


def _span(row: Any, trace_id: str, contents: Mapping[int, str]) -> Span:
    fragments = _fragments(row.content_keys, contents)
    return Span(
        trace_id=trace_id,
        span_id=row.span_id,
        parent_span_id=row.parent_span_id,
        name=row.name,
        kind=row.kind,
        start_ns=row.start_ns,
        end_ns=row.end_ns,
        status_code=row.status_code,
        status_message=row.status_message,
        attributes=unpacked(row.attributes, fragments),
        events=msgspec.convert(unpacked(row.events, fragments) or [], list[Event]),
        details=jsontext.parse(row.details or "{}"),
        origin=_origin(row.resource, row.scope),
    )


def _log(row: Any, trace_id: str, contents: Mapping[int, str]) -> Log:
    fragments = _fragments(row.content_keys, contents)
    return Log(
        trace_id=trace_id,
        span_id=row.span_id,
        time_ns=row.time_ns,
        observed_ns=row.observed_ns,
        ordinal=row.ordinal,
        event_name=row.event_name,
        severity_number=row.severity_number,
        severity_text=row.severity_text,
        attributes=unpacked(row.attributes, fragments),
        body=unpacked(row.body, fragments),
        details=jsontext.parse(row.details or "{}"),
        origin=_origin(row.resource, row.scope),
    )
