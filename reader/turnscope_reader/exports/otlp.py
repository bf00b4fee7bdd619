"""The spans and logs behind conversations, as OTLP's file format: one JSON request on each line.

Importing them gives the same views. So a fork comes with the turns that it inherited, and a trace that several
conversations share comes without the others' turns.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from turnscope_reader.batches import in_batches
from turnscope_reader.exports.raw_rows import Row, is_dense, of_traces
from turnscope_reader.exports.score_records import score_records
from turnscope_reader.otlp_json import logs_line, spans_line
from turnscope_reader.transcript.lineage import TurnKey, key_among, load_lineages, rows_where
from turnscope_reader.transcript.rows import STEP_VIEWS, SpanKey
from turnscope_schemas.reader import Reader

# Every LLM call repeats the history, so one trace of a long conversation holds megabytes.
_REPLAYED_MESSAGES_AT_ONCE = 20_000
_TURNS_AT_ONCE = 1_000
# A line is a request, which receivers refuse past some size.
_LINE_SIZE = 2 << 20
_STEP_COLUMNS = "DISTINCT conversation_id, turn_id, trace_id, span_id"


def otlp_lines(reader: Reader, conversation_ids: Sequence[str]) -> Iterator[bytes]:
    turns = dict.fromkeys(turn for lineage in load_lineages(reader, conversation_ids) for turn in lineage.turns)
    traces_of: dict[TurnKey | None, dict[str, None]] = defaultdict(dict)
    for step in _steps(reader, "conversation_id", dict.fromkeys(turn.conversation_id for turn in turns)):
        traces_of[key_among(turns, step)][step["trace_id"]] = None
    trace_ids = list(dict.fromkeys(trace_id for turn in turns for trace_id in traces_of[turn]))
    are_many = is_dense(reader, len(turns))
    for many in in_batches(sorted(trace_ids) if are_many else trace_ids, _TURNS_AT_ONCE):
        wanted: dict[SpanKey, bool] = defaultdict(bool)
        for step in _steps(reader, "trace_id", many):
            wanted[_key(step)] |= key_among(turns, step) is not None
        for few in _small_batches(reader, many):
            yield from _span_lines(of_traces(reader, "spans", few, are_neighbours=are_many), wanted)
        logged = rows_where(reader, "logs", "trace_id", many, "DISTINCT trace_id")[0].to_pylist()
        logs = [
            log for log in of_traces(reader, "logs", logged, are_neighbours=are_many) if wanted.get(_key(log), True)
        ]
        yield from _log_lines(logs)
    spans, logs = score_records(reader, turns, set(trace_ids))
    yield from map(spans_line, in_batches(spans, _LINE_SIZE, _size))
    yield from _log_lines(logs)
    yield from _session_lines(reader, conversation_ids, set(trace_ids))


def _session_lines(reader: Reader, conversation_ids: Sequence[str], exported: set[str]) -> Iterator[bytes]:
    """A coding assistant's log records name their session, and often no trace."""
    for batch in in_batches(conversation_ids, _TURNS_AT_ONCE):
        agents = rows_where(reader, "agent_runs", "conversation_id", batch, "DISTINCT agent_id")[0].to_pylist()
        ids = [*batch, *filter(None, agents)]
        places = rows_where(reader, "logs", "session_id", ids, "DISTINCT session_id, trace_id").to_pylist()
        for session_id in sorted({place["session_id"] for place in places if place["trace_id"] not in exported}):
            logs = reader.sql("SELECT * FROM logs WHERE session_id = ?", [session_id]).to_pylist()
            yield from _log_lines([log for log in logs if log["trace_id"] not in exported])


def _log_lines(logs: list[Row]) -> Iterator[bytes]:
    return map(logs_line, _requests(sorted(logs, key=itemgetter("ordinal", "observed_ns", "time_ns"))))


def _small_batches(reader: Reader, trace_ids: Sequence[str]) -> Iterator[list[str]]:
    replayed: Counter[str] = Counter()
    for call in rows_where(reader, "llm_calls", "trace_id", trace_ids, "trace_id, context_length").to_pylist():
        replayed[call["trace_id"]] += call["context_length"] or 0
    return in_batches(trace_ids, _REPLAYED_MESSAGES_AT_ONCE, replayed.__getitem__)


def _steps(reader: Reader, column: str, ids: Iterable[str]) -> Iterator[Row]:
    for batch in in_batches(ids, _TURNS_AT_ONCE):
        for view in ("turns", *STEP_VIEWS, "messages"):
            yield from rows_where(reader, view, column, batch, _STEP_COLUMNS, "trace_id").to_pylist()


def _span_lines(rows: list[Row], wanted: dict[SpanKey, bool]) -> Iterator[bytes]:
    """Adds every span to `wanted`, so that its log records are kept or left out with it."""
    by_trace: dict[str, list[Row]] = defaultdict(list)
    for span in sorted(rows, key=itemgetter("start_ns", "span_id")):
        by_trace[span["trace_id"]].append(span)
    for trace_id, spans in by_trace.items():
        parents = {span["span_id"]: span["parent_span_id"] for span in spans}
        for span_id in parents:
            path: dict[str, None] = {}
            while span_id in parents and span_id not in path and (trace_id, span_id) not in wanted:
                path[span_id] = None
                span_id = parents[span_id]
            # A span that is in no turn, such as the HTTP request above them, belongs to them all.
            wanted.update({(trace_id, each): wanted.get((trace_id, span_id), True) for each in path})
        yield from map(spans_line, in_batches([span for span in spans if wanted[_key(span)]], _LINE_SIZE, _size))


def _requests(logs: list[Row]) -> list[list[Row]]:
    """Groups records so that each keeps its `ordinal`, its place in a request; if there are gaps, only their order."""
    requests: list[list[Row]] = []
    filled: dict[int, int] = defaultdict(int)
    for log in logs:
        place = log["ordinal"]
        if place == 0:
            requests.append([])
        elif filled[place] >= filled[place - 1]:
            return list(in_batches(sorted(logs, key=itemgetter("time_ns", "observed_ns")), _LINE_SIZE, _size))
        requests[filled[place]].append(log)
        filled[place] += 1
    return requests


def _size(row: Row) -> int:
    return sum(len(value) for value in row.values() if isinstance(value, str))


def _key(row: Row) -> SpanKey:
    return row["trace_id"], row["span_id"]
