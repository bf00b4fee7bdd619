"""What goes with a conversation because it judges it. A judge's prompt and a score's comment quote what was said."""

from collections import defaultdict
from typing import NamedTuple

from turnscope_collector.store.maintenance.source import Source, Trace

_IS_JUDGE = "coalesce(purpose, '') = 'evaluation'"


class Carriers(NamedTuple):
    """What brought a conversation's scores from outside its own traces."""

    traces: set[Trace]
    """Those that were sent for nothing else."""
    spans: dict[Trace, set[str]]
    logs: set[int]


def with_judges(source: Source, conversation_id: str) -> str:
    """A condition on the segments: the conversation's turns, and the judges of those."""
    its = source.among("conversation_id", [conversation_id])
    query = f"SELECT DISTINCT judge_turn_id FROM scores WHERE {its} AND judge_turn_id IS NOT NULL"
    named = source.among("turn_id", [turn_id for (turn_id,) in source.rows(query)])
    own = source.traces(source.segments, f"{its} AND NOT ({_IS_JUDGE})")
    own -= source.traces(source.segments, f"{source.among(source.trace, own)} AND NOT ({its} OR {_IS_JUDGE})")
    return f"({its} OR ({_IS_JUDGE} AND ({named} OR {source.among(source.trace, own)})))"


def carriers(source: Source, conversation_id: str, turns: str) -> Carriers:
    """`turns` is the condition on the segments that go."""
    its = source.among("coalesce(conversation_id, '')", [conversation_id])
    traces = {trace for trace, *_ in source.scores(its, its)} - source.traces(source.segments, its)
    is_there = source.among(source.trace, traces)
    found = Carriers(set(), defaultdict(set), set())
    staying = source.traces(source.segments, f"{is_there} AND NOT {turns}")
    for trace, span_id, log_id, goes in source.scores(source.among("carrier", traces), its):
        if not goes:
            staying.add(trace)
        elif span_id:
            found.spans[trace].add(span_id)
        else:
            found.logs.add(int(log_id))
    # A log record is sent from whatever span happens to be open, which is no reason for that to go.
    staying |= source.traces(source.spans, is_there) - found.spans.keys()
    return found._replace(
        traces=traces - staying, spans={key: found.spans[key] for key in found.spans.keys() & staying}
    )
