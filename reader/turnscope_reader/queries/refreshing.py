"""Keeps a long list up to date by reading only the conversations that have changed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import Listing, Order
from turnscope_schemas.reader import Reader

if TYPE_CHECKING:
    import pyarrow as pa

Row = TypeVar("Row")

# A shorter list is read again whole, which takes one query and not two.
_FEWEST_ROWS = 3_000
_MOST_CHANGED = 2_000


@dataclass(frozen=True)
class Listed(Generic[Row]):
    filter: Filter
    order: Order
    rows: Listing[Row]
    checksums: pa.Table | None = None
    """Each conversation's, from before the rows were read."""


def refreshed(
    reader: Reader,
    load: Callable[[Reader, Filter, Order], Listing[Row]],
    filter: Filter,
    order: Order,
    known: Listed[Row] | None,
) -> Listed[Row]:
    """A filter may turn on scores or marks, which the checksums do not cover. So a filtered list is read whole."""
    is_plain = known and (filter, order) == (known.filter, known.order) == (Filter(), Order())
    if not (known and is_plain and len(known.rows) >= _FEWEST_ROWS and reader.engine == "duckdb"):
        return Listed(filter, order, load(reader, filter, order))
    checksums = reader.sql("FROM _conversation_checksums()")
    if known.checksums is None or len(changed := _changed(known.checksums, checksums)) > _MOST_CHANGED:
        return Listed(filter, order, load(reader, filter, order), checksums)
    if not len(changed):
        return known
    rows = load(reader, Filter(conversation_ids=tuple(changed.to_pylist())), order)
    return Listed(filter, order, known.rows.updated(changed, rows), checksums)


def _changed(before: pa.Table, now: pa.Table) -> pa.Array:
    """The ids of the conversations that came, went or differ."""
    import pyarrow as pa
    import pyarrow.compute as pc

    pairs = ((before, now), (now, before))
    differing = [one.filter(pc.invert(pc.is_in(one["checksum"], other["checksum"]))) for one, other in pairs]
    return pa.concat_tables(differing)["conversation_id"].unique()
