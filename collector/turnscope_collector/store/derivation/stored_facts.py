"""Reads spans and log records back from the facts, just as they were decoded."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Event, Log, Origin, Span
from turnscope_collector.dialects.assistants.registry import add_session_steps
from turnscope_collector.dialects.evaluation.registry import read_score_record
from turnscope_collector.dialects.notices import is_notice
from turnscope_collector.dialects.registry import read_notice, read_step
from turnscope_collector.normalised.step import Step
from turnscope_collector.store.columns import columns_of
from turnscope_collector.store.content.long_values import fragment_cells, whole_fragments
from turnscope_collector.store.content.packing import unpacked
from turnscope_collector.store.derivation.step_cache import StepCache
from turnscope_collector.store.rows import LogRow, SpanRow
from turnscope_collector.store.tables import Tables, among
from turnscope_collector.store.traces import Trace
from turnscope_schemas.format import read_setting


class StoredFacts:
    """The rows of some traces. Only reading them needs the database."""

    def __init__(
        self, tables: Tables, traces: Sequence[Trace], groups: Mapping[int, int], cache: StepCache | None = None
    ) -> None:
        """`groups` says which traces are derived together. Spans whose steps are in the `cache` are not read."""
        self.traces = traces
        self._sessions = {trace.trace_id: groups[trace.key] for trace in traces if trace.key in groups}
        self._conversation_attribute = read_setting(tables.connection, "conversation_attribute")
        self._logs = _rows(tables, LogRow, [trace.key for trace in traces if trace.has_logs])
        logged = {(row.trace_key, row.span_id) for row in self._logs}
        self._cached = {
            (trace.key, span_id): step
            for trace in traces
            if cache and trace.key not in groups
            for span_id, step in cache.get(trace.key).items()
            if (trace.key, span_id) not in logged
        }
        self._spans = _other_spans(tables, [trace.key for trace in traces], self._cached)
        self._read_alone: list[tuple[SpanRow, Step]] = []
        keys = {key for row in (*self._spans, *self._logs) for key in row.content_keys}
        self._contents = whole_fragments(tables.connection, fragment_cells(tables.connection, keys))

    def steps(self) -> dict[str, dict[str, Step]]:
        """Each trace's steps, by trace id and span id."""
        trace_ids = {trace.key: trace.trace_id for trace in self.traces}
        logs: dict[tuple[int, str | None], list[Log]] = defaultdict(list)
        steps: dict[str, dict[str, Step]] = {trace_id: {} for trace_id in trace_ids.values()}
        ended = {(row.trace_key, row.span_id) for row in self._spans}.union(self._cached) if self._logs else set()
        # Sorted, so that records with equal times keep one order however they arrived.
        for row in sorted(self._logs, key=lambda row: row.digest):
            log = log_of(row, row.trace_id or "", self._contents)
            if is_notice(log):
                has_ended = (row.trace_key, row.span_id) in ended
                if notice := not has_ended and read_notice(log, f"log {row.digest}", self._conversation_attribute):
                    steps[trace_ids[row.trace_key]][notice.span_id] = notice
                continue
            logs[row.trace_key, row.span_id].append(log)
            if feedback := read_score_record(log, str(row.digest)):
                steps[trace_ids[row.trace_key]][feedback.span_id] = feedback
        records: list[Span | Log] = [log for its_logs in logs.values() for log in its_logs]
        for (key, span_id), step in self._cached.items():
            steps[trace_ids[key]][span_id] = replace(step)
        for row in self._spans:
            span = span_of(row, trace_ids[row.trace_key], self._contents)
            if span.trace_id in self._sessions:
                records.append(span)
            its_logs = sorted(logs.get((row.trace_key, row.span_id), ()), key=lambda log: log.order)
            step = read_step(span, its_logs, self._conversation_attribute)
            steps[span.trace_id][span.span_id] = replace(step)
            if not its_logs and span.trace_id not in self._sessions:
                self._read_alone.append((row, step))
        add_session_steps(steps, records, self._sessions)
        return steps

    def keep_steps(self, cache: StepCache) -> None:
        """Call this after `steps`, for the traces that may still grow."""
        for row, step in self._read_alone:
            cache.add(row.trace_key, row, step, self._contents)
        for trace in self.traces:
            cache.drop_if_whole(trace.key)


def trace_sizes(tables: Tables, trace_keys: Collection[int]) -> Counter[int]:
    """About how many bytes each trace's spans and log records come to, once their fragments are put back."""
    query = f"""
        SELECT trace_key, sum(size)
        FROM (SELECT trace_key, size FROM facts.spans UNION ALL SELECT trace_key, size FROM facts.logs)
        WHERE trace_key {among(trace_keys)}
        GROUP BY trace_key"""
    return Counter(dict(tables.select(query)))


def _other_spans(tables: Tables, trace_keys: Collection[int], known: Collection[tuple[int, str]]) -> list[SpanRow]:
    if not known:
        return _rows(tables, SpanRow, trace_keys)
    stored = tables.select(f"SELECT trace_key, span_id, rowid FROM facts.spans WHERE trace_key {among(trace_keys)}")
    others = {rowid: key for key, span_id, rowid in stored if (key, span_id) not in known}
    return _rows(tables, SpanRow, set(others.values()), f"rowid {among(others)}")


def _rows(
    tables: Tables, kind: type[SpanRow | LogRow], trace_keys: Collection[int], condition: str = "true"
) -> list[Any]:
    columns = ", ".join(
        f"meta.whole({name})" if column.type.is_content else name for name, column in columns_of(kind).items()
    ).replace("content_keys", "content_keys::BIGINT[]")
    query = f"SELECT {columns} FROM {kind.table} WHERE trace_key {among(trace_keys)} AND {condition}"
    return [kind(*values) for values in tables.select(query)] if trace_keys else []


def _fragments(keys: list[int], contents: Mapping[int, bytes]) -> Iterator[bytes]:
    return map(contents.__getitem__, keys)


@lru_cache(64)
def _origin(resource: str, scope: str) -> Origin:
    return Origin.of(jsontext.parse(resource), jsontext.parse(scope))


def span_of(row: Any, trace_id: str, contents: Mapping[int, bytes]) -> Span:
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


def log_of(row: Any, trace_id: str, contents: Mapping[int, bytes]) -> Log:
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
