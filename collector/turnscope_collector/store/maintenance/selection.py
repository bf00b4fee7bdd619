"""Decides which spans and log records go with some turns or a conversation. One trace can hold several of either.

DuckDB and ClickHouse share these rules. Each is a `Source`, which answers a few queries.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, field

from turnscope_collector.store.maintenance.evaluations import carriers, with_judges
from turnscope_collector.store.maintenance.labels import Labels
from turnscope_collector.store.maintenance.source import Source, Trace
from turnscope_collector.store.maintenance.tasks import Counts

Verdicts = dict[Trace, dict[str, bool]]
"""For some spans of each trace, by id: whether the span goes."""


class Selection(Struct):
    source: Source
    turns: str
    """A condition on the segments."""
    traces: set[Trace] = field(default_factory=set)
    """The traces that go whole."""
    spans: dict[Trace, set[str]] = field(default_factory=dict)
    """The ids of the spans that go from traces that stay."""
    logs: set[int] = field(default_factory=set)
    """The digests of the log records that go without a span."""

    def span_condition(self) -> str:
        among, trace = self.source.among, self.source.trace
        spans = [f"{key}/{span_id}" for key, span_ids in self.spans.items() for span_id in span_ids]
        is_listed = among(f"concat({trace}, '/', coalesce(span_id, ''))", spans)
        return f"({among(trace, self.traces)} OR ({among(trace, self.spans)} AND {is_listed}))"

    def log_condition(self) -> str:
        return f"({self.span_condition()} OR {self.source.among(self.source.log_digest, self.logs)})"

    def count(self) -> Counts:
        source = self.source
        distinct = "count(DISTINCT conversation_id), count(DISTINCT turn_digest)"
        [(conversations, turns)] = source.rows(f"SELECT {distinct} FROM {source.segments} AND {self.turns}")
        [(spans,)] = source.rows(f"SELECT count(*) FROM {source.spans} AND {self.span_condition()}")
        [(logs,)] = source.rows(f"SELECT count(*) FROM {source.logs} AND {self.log_condition()}")
        return Counts(conversations, turns, spans, logs)


def of_turns(source: Source, turns: str) -> Selection:
    """`turns` is a condition on the segments."""
    own, shared = _traces_with(source, turns)
    return Selection(source, turns, own - shared, _spans_that_go(source, _step_verdicts(source, shared, turns)))


def of_conversation(source: Source, conversation_id: str, conversation_attribute: str | None) -> Selection:
    """Its turns, their judges and scores, and what is labelled with its id outside any turn, such as a log line.

    Where a trace's turns are missing or out of date, the labels on its spans stand in for them.
    """
    turns = with_judges(source, conversation_id)
    own, shared = _traces_with(source, turns)
    stale = source.stale_traces()
    selection = Selection(source, turns, own - shared - stale)

    labels = Labels(source, conversation_id, conversation_attribute)
    elsewhere = f"NOT ({source.among(source.trace, selection.traces)})"
    spans, logs = labels.matching(source.spans, elsewhere), labels.matching(source.logs, elsewhere)
    logged = {log.trace for log in logs} - {source.no_trace()}
    spanless = logged - source.traces(source.spans, source.among(source.trace, logged))
    touched = (own - selection.traces) | {span.trace for span in spans} | spanless

    verdicts = _step_verdicts(source, touched | logged, turns)
    selection.logs = {log.digest for log in logs if verdicts.get(log.trace, {}).get(log.span_id, True)}
    underived = source.among(source.trace, {trace for trace in touched if trace in stale or trace not in verdicts})
    for span in spans:
        verdicts[span.trace].setdefault(span.span_id, True)
    for span in labels.of_others(source.spans, underived):
        verdicts[span.trace].setdefault(span.span_id, False)
    staying = {trace for trace in touched if not all(verdicts[trace].values())}
    staying |= {log.trace for log in labels.of_others(source.logs, underived)}
    selection.traces |= touched - staying
    selection.spans = _spans_that_go(source, {trace: verdicts[trace] for trace in staying})
    scores = carriers(source, conversation_id, turns)
    selection.traces |= scores.traces
    selection.logs |= scores.logs
    for trace, span_ids in scores.spans.items():
        selection.spans.setdefault(trace, set()).update(span_ids)
    return selection


def _traces_with(source: Source, turns: str) -> tuple[set[Trace], set[Trace]]:
    """The traces that hold these turns, and those of them that hold others too."""
    own = source.traces(source.segments, turns)
    sessions = list(source.sessions(own))
    others = source.traces(source.segments, f"{source.among(source.trace, own.union(*sessions))} AND NOT ({turns})")
    # A coding assistant's turn is made from all the traces of its session, so they go with its last turn.
    own = own.union(*[session for session in sessions if others.isdisjoint(session)])
    return own, others & own


def _step_verdicts(source: Source, traces: Collection[Trace], turns: str) -> Verdicts:
    """A span that is part of several turns goes only if they all do."""
    verdicts: Verdicts = defaultdict(dict)
    for trace, span_id, goes in source.steps(source.among(source.trace, traces), turns):
        verdicts[trace][span_id] = verdicts[trace].get(span_id, True) and bool(goes)
    return verdicts


def _spans_that_go(source: Source, verdicts: Verdicts) -> dict[Trace, set[str]]:
    parents: dict[Trace, dict[str, str | None]] = defaultdict(dict)
    query = f"SELECT {source.trace}, span_id, parent_span_id FROM {source.spans} AND "
    for trace, span_id, parent_span_id in source.rows(query + source.among(source.trace, verdicts)):
        parents[trace][span_id] = parent_span_id
    return {trace: found for trace in verdicts if (found := _with_plain_spans(parents[trace], verdicts[trace]))}


def _with_plain_spans(parents: Mapping[str, str | None], verdicts: Mapping[str, bool]) -> set[str]:
    """A span with no verdict goes with the span above it, or when all the turns beneath it go.

    So a request's span, and the database query beside its agent run, leave with the only conversation they served.
    """
    going = {span_id for span_id, goes in verdicts.items() if goes}
    needed = _with_ancestors(parents, verdicts.keys() - going)
    found = going | (_with_ancestors(parents, going) - needed)
    children = defaultdict(list)
    for span_id, parent in parents.items():
        children[parent].append(span_id)
    waiting = list(found)
    while waiting:
        beneath = [child for child in children[waiting.pop()] if child not in found and child not in needed]
        found.update(beneath)
        waiting += beneath
    return found


def _with_ancestors(parents: Mapping[str, str | None], span_ids: Iterable[str]) -> set[str]:
    found: set[str] = set()
    span_id: str | None
    for span_id in span_ids:
        while span_id and span_id not in found:
            found.add(span_id)
            span_id = parents.get(span_id)
    return found
