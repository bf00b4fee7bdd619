"""Reads `spans` or `logs` for many traces.

DuckDB rebuilds the attributes of every trace that a query's comparisons allow, and an IN list is no comparison. On a
database with one 1,000-turn conversation in it, fifty other traces took 1 GB by a list and 60 MB by equalities.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from turnscope_reader.batches import in_batches
from turnscope_reader.queries.sql import Sql, joined, sql, value, values
from turnscope_reader.transcript.rows import SpanKey, span_key
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Step

Row = dict[str, Any]

_EQUALITIES_AT_ONCE = 50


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
        wanted = [key for key in dict.fromkeys(map(span_key, steps)) if key not in self._known]
        self._known |= {key: {} for key in wanted}
        query = "SELECT trace_id, span_id, attributes FROM spans WHERE trace_id = ? AND span_id = ?"
        for span in one_by_one(self._reader, query, wanted):
            self._known[span["trace_id"], span["span_id"]] = from_json(span["attributes"])
