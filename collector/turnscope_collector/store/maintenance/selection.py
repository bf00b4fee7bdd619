"""Works out which spans and log records go with some conversations. One trace can hold several."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec

from turnscope_collector.store.maintenance.tasks import Amount
from turnscope_collector.store.tables import Tables, among

SpanIds = dict[int, set[str]]
"""By trace key."""


def texts(values: Iterable[str]) -> str:
    """An `IN` clause for text. One JSON literal binds far faster than a list parameter."""
    listed = msgspec.json.encode(list(values)).decode().replace("'", "''")
    return f"""IN (SELECT unnest(from_json('{listed}', '["VARCHAR"]')))"""


class Selection(NamedTuple):
    conversations: int
    turns: int
    whole_traces: set[int]
    shares: SpanIds
    """The spans that go, in traces that stay."""
    untraced_logs: str = "false"
    """A condition on the log records that belong to no trace."""

    @property
    def spans(self) -> str:
        """A condition on `facts.spans`."""
        whole = f"trace_key {among(self.whole_traces)}"
        if not self.shares:
            return whole
        named = texts(f"{key}/{span_id}" for key, span_ids in self.shares.items() for span_id in span_ids)
        return f"({whole} OR (trace_key {among(self.shares)} AND trace_key || '/' || span_id {named}))"

    @property
    def logs(self) -> str:
        """A condition on `facts.logs`."""
        return f"({self.spans} OR (trace_key IN ({UNTRACED}) AND {self.untraced_logs}))"

    def amount(self, tables: Tables) -> Amount:
        [(spans,)] = tables.select(f"SELECT count(*) FROM facts.spans WHERE {self.spans}")
        [(logs,)] = tables.select(f"SELECT count(*) FROM facts.logs WHERE {self.logs}")
        return Amount(self.conversations, self.turns, spans, logs)


UNTRACED = "SELECT trace_key FROM facts.traces WHERE trace_id = ''"
"""The stand-in trace of the log records that have none."""


def of_conversations(tables: Tables, conversation_ids: Collection[str], also_spans: str = "false") -> Selection:
    """The derived rows must be up to date. Spans that meet `also_spans` go too, unless another turn has them."""
    is_chosen = f"conversation_id {texts(conversation_ids)}"
    [(conversations, turns)] = tables.select(
        f"SELECT count(DISTINCT conversation_id), count(*) FILTER (leads) FROM derived.segments WHERE {is_chosen}"
    )
    traces = tables.select(f"""
        SELECT trace_key, bool_and({is_chosen}) FROM derived.segments
        WHERE trace_key IN (SELECT trace_key FROM derived.segments WHERE {is_chosen})
            OR trace_key IN (SELECT trace_key FROM facts.spans WHERE {also_spans})
        GROUP BY trace_key""")
    shared = among([key for key, is_whole in traces if not is_whole])
    marks = tables.select(f"""
        WITH turns AS (SELECT *, {is_chosen} AS goes FROM derived.segments WHERE trace_key {shared})
        SELECT trace_key, span_id, goes FROM turns
        UNION ALL
        SELECT turns.trace_key, steps.span_id, goes FROM derived.steps JOIN turns USING (segment_key)
        UNION ALL
        SELECT trace_key, span_id, true FROM facts.spans WHERE trace_key {shared} AND {also_spans}""")
    return Selection(conversations, turns, {key for key, is_whole in traces if is_whole}, shares(tables, marks))


def shares(tables: Tables, marks: Iterable[tuple[int, str, bool]]) -> SpanIds:
    """All the spans that go, given the trace key and id of some, and whether each of those goes or stays."""
    going: SpanIds = defaultdict(set)
    staying: SpanIds = defaultdict(set)
    for key, span_id, goes in marks:
        (going if goes else staying)[key].add(span_id)
    if not going:
        return {}
    parents: dict[int, dict[str, str | None]] = defaultdict(dict)
    query = f"SELECT trace_key, span_id, parent_span_id FROM facts.spans WHERE trace_key {among(going)}"
    for key, span_id, parent_span_id in tables.select(query):
        parents[key][span_id] = parent_span_id
    return {key: share for key in going if (share := _share(parents[key], going[key], staying[key]))}


def _share(parents: Mapping[str, str | None], going: set[str], staying: set[str]) -> set[str]:
    """A plain span goes with the step above it. One that is above turns goes when all of those do.

    So a request's span, and the database query beside its agent run, leave with the only conversation they served.
    """
    needed = _with_ancestors(parents, staying)
    found = (going - staying) | (_with_ancestors(parents, going) - needed)
    children = defaultdict(list)
    for span_id, parent in parents.items():
        children[parent].append(span_id)
    waiting = list(found)
    while waiting:
        beneath = [child for child in children[waiting.pop()] if child not in found and child not in needed]
        found.update(beneath)
        waiting += beneath
    return found


def _with_ancestors(parents: Mapping[str, str | None], span_ids: set[str]) -> set[str]:
    found: set[str] = set()
    span_id: str | None
    for span_id in span_ids:
        while span_id and span_id not in found:
            found.add(span_id)
            span_id = parents.get(span_id)
    return found
