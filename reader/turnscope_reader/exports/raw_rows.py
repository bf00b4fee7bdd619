"""Reads `spans` or `logs` for many traces.

DuckDB rebuilds the attributes of every trace that a query's comparisons allow, and an IN list is no comparison. On a
database with one 1,000-turn conversation in it, fifty other traces took 1 GB by a list and 60 MB by equalities.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from turnscope_reader.batches import in_batches
from turnscope_reader.queries.sql import Sql, joined, sql, value, values
from turnscope_reader.transcript.rows import SpanKey, span_key
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Step

Row = dict[str, Any]

_EQUALITIES_AT_ONCE = 50
_RANGE_TRACES = 100
_FEW_TRACES = 10
# Reading by ranges pays when at least one turn in this many is wanted.
_DENSE = 4


def one_by_one(reader: Reader, query: str, keys: Iterable[Sequence[str]]) -> Iterator[Row]:
    """Runs a query once for each list of parameters, at some 20 ms each."""
    for batch in in_batches(keys, _EQUALITIES_AT_ONCE):
        yield from joined(" UNION ALL ", [Sql(query, tuple(key)) for key in batch]).run(reader).to_pylist()


def of_traces(reader: Reader, view: str, trace_ids: Sequence[str], *, are_neighbours: bool) -> list[Row]:
    """Traces are neighbours if few others have ids between theirs."""
    if not (are_neighbours and trace_ids):
        return list(one_by_one(reader, f"SELECT * FROM {view} WHERE trace_id = ?", zip(trace_ids)))
    query = f"SELECT * FROM {view} WHERE trace_id BETWEEN {{first}} AND {{last}} AND trace_id IN ({{ids}})"
    table = sql(query, first=value(min(trace_ids)), last=value(max(trace_ids)), ids=values(trace_ids)).run(reader)
    return list(table.to_pylist())


class SpanAttributes:
    """Gives the attributes of a step's span, reading each once."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._known: dict[SpanKey, Row] = {}

    def __call__(self, step: Step) -> Row:
        self.load([step])
        return self._known[span_key(step)]

    def load(self, steps: Iterable[Step]) -> None:
        """Many at once are quicker."""
        wanted = {key for key in map(span_key, steps) if key not in self._known}
        self._known |= {key: {} for key in wanted}
        for query in self._queries(sorted(wanted)):
            for span in query.run(self._reader).to_pylist():
                self._known[span["trace_id"], span["span_id"]] = from_json(span["attributes"])

    def _queries(self, keys: list[SpanKey]) -> Iterator[Sql]:
        traces = [list(own) for _, own in groupby(keys, itemgetter(0))]
        by_range = len(traces) > _FEW_TRACES and is_dense(self._reader, len(traces))
        for batch in in_batches(traces, _RANGE_TRACES if by_range else _EQUALITIES_AT_ONCE):
            groups = [[key for own in batch for key in own]] if by_range else batch
            yield joined(" UNION ALL ", map(_attributes_query, groups))


def _attributes_query(keys: Sequence[SpanKey]) -> Sql:
    (first, _), (last, _) = keys[0], keys[-1]
    traces = Sql("= ?", (first,)) if first == last else Sql("BETWEEN ? AND ?", (first, last))
    query = "SELECT trace_id, span_id, attributes FROM spans WHERE trace_id {traces} AND span_id IN ({ids})"
    return sql(query, traces=traces, ids=values(span_id for _, span_id in keys))


def is_dense(reader: Reader, turn_count: int) -> bool:
    """Whether reading this many turns is quicker by ranges of trace ids than a trace at a time."""
    return bool(turn_count * _DENSE >= reader.sql("SELECT count(*) FROM turns")[0][0].as_py())
