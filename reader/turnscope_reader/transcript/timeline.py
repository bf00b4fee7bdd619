"""Where a turn's time went."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from turnscope_reader.transcript.entries import Entry, ModelCall, Retrieved, SubAgent, ToolUse
from turnscope_reader.transcript.lineage import turn_key
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.rows import SpanKey
from turnscope_reader.transcript.spans import TimedSpan, spans_beneath
from turnscope_schemas.attributes import CODING_ASSISTANTS
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, Step, Turn

Kind = Literal["agent", "model", "tool", "other"]


@dataclass(frozen=True)
class Timeline:
    spans: list[TimedSpan]
    kinds: dict[SpanKey, Kind]
    start_ns: int
    end_ns: int
    spent_ms: dict[Kind, float]
    """Each moment counts once, for the innermost model or tool that was running then."""


def load_timeline(reader: Reader, transcript: Transcript, turn: Turn) -> Timeline:
    entries = [entry for entry in transcript.entries if turn_key(entry.turn) == turn_key(turn)]
    steps = _kinds(turn, entries)
    stand_ins = list(_stand_ins(turn, entries)) if turn.producer in CODING_ASSISTANTS else ()
    return _timeline(spans_beneath(reader, steps, stand_ins), steps)


def timeline_of_steps(turn: Turn, entries: Sequence[Entry]) -> Timeline:
    """From the turn's entries alone. It needs no query, and lacks the spans that are not GenAI."""
    return _timeline(list({span[:2]: span for span in _stand_ins(turn, entries)}.values()), _kinds(turn, entries))


def _kinds(turn: Turn, entries: Iterable[Entry]) -> dict[SpanKey, Kind]:
    steps: dict[SpanKey, Kind] = {(turn.trace_id, turn.span_id): "agent"}
    for entry in entries:
        if entry.span:
            if isinstance(entry, ModelCall | SubAgent):
                steps[entry.span] = "model" if isinstance(entry, ModelCall) else "agent"
            elif isinstance(entry, Retrieved) or (isinstance(entry, ToolUse) and entry.call):
                steps[entry.span] = "tool"
            if isinstance(entry, ModelCall) and entry.call.run_span_id:
                steps[entry.call.trace_id, entry.call.run_span_id] = "agent"
    return steps


def _timeline(spans: list[TimedSpan], steps: dict[SpanKey, Kind]) -> Timeline:
    kinds = {span[:2]: steps.get(span[:2], "other") for span in spans}
    start = min((span.start_ns for span in spans), default=0)
    end = max((max(span.start_ns, span.end_ns) for span in spans), default=0)
    return Timeline(spans, kinds, start, end, _spent(spans, kinds))


def _stand_ins(turn: Turn, entries: Iterable[Entry]) -> Iterator[TimedSpan]:
    """A span for each step, as a turn that was read from log records or a file has none."""
    yield _stand_in(turn, turn.agent_name)
    for entry in entries:
        if isinstance(entry, ModelCall):
            yield _stand_in(entry.call, entry.call.model)
        elif isinstance(entry, SubAgent):
            yield _stand_in(entry.run, entry.run.agent_name)
        elif isinstance(entry, Retrieved):
            yield _stand_in(entry.step, entry.step.kind)
        elif isinstance(entry, ToolUse) and entry.call:
            yield _stand_in(entry.call, entry.name)


def _stand_in(step: Turn | Step, name: str | None) -> TimedSpan:
    start_ns, end_ns = (round(moment.timestamp() * 1e6) * 1000 for moment in (step.started_at, step.ended_at))
    # A sub-agent has the same depth as its own steps, and its span lies between theirs and its caller's.
    parent, depth = (
        (None, 0) if isinstance(step, Turn) else (step.parent_span_id, 2 * step.depth + 1 - isinstance(step, AgentRun))
    )
    status = "error" if step.error else "ok"
    return TimedSpan(step.trace_id, step.span_id, parent, name or "", start_ns, end_ns, step.duration_ms, status, depth)


def _spent(spans: list[TimedSpan], kinds: dict[SpanKey, Kind]) -> dict[Kind, float]:
    edges = sorted(
        (moment, change, span.depth, kinds[span[:2]])
        for span in spans
        if span.end_ns > span.start_ns
        for moment, change in ((span.start_ns, 1), (span.end_ns, -1))
    )
    running: Counter[tuple[int, Kind]] = Counter()
    spent: dict[Kind, float] = {"model": 0, "tool": 0, "other": 0}
    for (moment, change, depth, kind), (following, *_) in pairwise(edges):
        if kind in ("model", "tool"):
            running[depth, kind] += change
        innermost: tuple[int, Kind] = max(+running, default=(0, "other"))
        spent[innermost[1]] += (following - moment) / 1e6
    return spent
