"""The raw spans and logs behind a transcript."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from pydantic_core import from_json

from turnscope_schemas.reader import Reader

Json = dict[str, Any]

_MOST_ANCESTORS = 32
_MOST_SESSION_ROWS = 200
_LOG_COLUMNS = "logged_at, event_name, severity_text, body, attributes, time_ns, ordinal"


class TimedSpan(NamedTuple):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    duration_ms: float | None
    status: str
    depth: int = 0


class RaisedException(NamedTuple):
    type: str
    message: str
    stack_trace: str


def spans_beneath(
    reader: Reader, heads: Collection[tuple[str, str]], stand_ins: Collection[TimedSpan] = ()
) -> list[TimedSpan]:
    """The spans with these trace and span ids and all beneath them, GenAI or not, as a tree in order of time.

    `stand_ins` are for steps that may have no span.
    """
    # DuckDB prunes this view by `= ?`, and not by IN.
    query = f"SELECT {', '.join(TimedSpan._fields[:-1])} FROM spans WHERE trace_id = ?"
    traces = {trace_id for trace_id, _ in heads}
    spans = [TimedSpan(**row) for trace_id in traces for row in reader.sql(query, [trace_id]).to_pylist()]
    spans = list({span[:2]: span._replace(depth=0) for span in (*stand_ins, *spans)}.values())
    spans.sort(key=lambda span: (span.start_ns, -span.end_ns, span.span_id))
    children = defaultdict(list)
    for span in spans:
        children[span.trace_id, span.parent_span_id].append(span)

    def walk(roots: list[TimedSpan]) -> dict[tuple[str, str], TimedSpan]:
        seen: dict[tuple[str, str], TimedSpan] = {}
        waiting = roots[::-1]
        while waiting:
            span = waiting.pop()
            if (key := (span.trace_id, span.span_id)) not in seen:
                seen[key] = span
                waiting += [child._replace(depth=span.depth + 1) for child in reversed(children[key])]
        return seen

    chosen = walk([span for span in spans if span[:2] in heads or (span.trace_id, span.parent_span_id) in heads])
    members = [span for span in spans if span[:2] in chosen]
    # Spans that are each other's parents have no root, so after the true roots every span is tried as one.
    return list(
        walk([span for span in members if (span.trace_id, span.parent_span_id) not in chosen] + members).values()
    )


def raw_span(reader: Reader, trace_id: str, span_id: str) -> Json | None:
    rows = _rows(reader, "spans", "*", trace_id, span_id, ("attributes", "events", "resource", "scope", "details"))
    return rows[0] if rows else None


def inherited_attributes(reader: Reader, span: Json) -> list[tuple[str, Json]]:
    """The name of each span above this one, nearest first, and the short attributes that it adds."""
    trace_id, span_id, seen = span["trace_id"], span["parent_span_id"], dict(span["attributes"])
    inherited: dict[str, tuple[str, Json]] = {}
    while span_id and span_id not in inherited and len(inherited) < _MOST_ANCESTORS:
        rows = _rows(reader, "spans", "name, parent_span_id, short_attributes", trace_id, span_id, ["short_attributes"])
        if not rows:
            break
        added = {key: each for key, each in rows[0]["short_attributes"].items() if each not in (None, seen.get(key))}
        inherited[span_id], span_id = (rows[0]["name"], added), rows[0]["parent_span_id"]
        seen |= added
    return list(inherited.values())


def raw_logs(reader: Reader, trace_id: str, span_id: str) -> list[Json]:
    rows = _rows(reader, "logs", _LOG_COLUMNS, trace_id, span_id, ("body", "attributes"))
    return sorted(rows, key=lambda row: (row["time_ns"], row["ordinal"]))


def session_rows(reader: Reader, trace_id: str) -> list[Json]:
    """The first rows that a coding assistant's file has of the turn with this trace."""
    query = f"""
        SELECT {_LOG_COLUMNS} FROM logs WHERE trace_id = ? AND span_id IS NULL AND session_id IS NOT NULL
        ORDER BY time_ns, ordinal LIMIT {_MOST_SESSION_ROWS}"""
    return [_parsed(row, ("body", "attributes")) for row in reader.sql(query, [trace_id]).to_pylist()]


def exceptions(reader: Reader, trace_id: str, span_id: str) -> list[RaisedException]:
    """Producers record one as an event of the span or as a log record."""
    spans = _rows(reader, "spans", "events", trace_id, span_id, ("events",))
    events = [event for span in spans for event in span["events"]]
    fields = ("exception.type", "exception.message", "exception.stacktrace")
    raised = [
        RaisedException(*(str(attributes.get(field) or "") for field in fields))
        for record in events or _rows(reader, "logs", "attributes", trace_id, span_id, ("attributes",))
        if (attributes := record.get("attributes") or {}).keys() & set(fields)
    ]
    return list(dict.fromkeys(raised))


def _rows(reader: Reader, view: str, columns: str, trace_id: str, span_id: str, json: Collection[str]) -> list[Json]:
    table = reader.sql(f"SELECT {columns} FROM {view} WHERE trace_id = ? AND span_id = ?", [trace_id, span_id])
    return [_parsed(row, json) for row in table.to_pylist()]


def _parsed(row: Json, json: Collection[str]) -> Json:
    return row | {name: from_json(row[name]) for name in json if row[name]}
