"""SQL that is put together from pieces, each with its own parameters. A user's text is only ever a parameter."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from string import Formatter
from typing import TYPE_CHECKING, NamedTuple

from turnscope_schemas.reader import Reader

if TYPE_CHECKING:
    import pyarrow as pa


class Sql(NamedTuple):
    text: str
    params: tuple[object, ...] = ()
    for_clickhouse: Sql | None = None
    """Only where ClickHouse spells it otherwise."""

    def run(self, reader: Reader) -> pa.Table:
        query = self.for_clickhouse if self.for_clickhouse and reader.engine == "clickhouse" else self
        return reader.sql(query.text, query.params)


def either(duckdb: Sql | str, clickhouse: Sql | str) -> Sql:
    other = joined("", [clickhouse])
    return joined("", [duckdb])._replace(for_clickhouse=other.for_clickhouse or other)


def start_of(text: str, characters: int) -> Sql:
    return either(f"substring({text}, 1, {characters:d})", f"substringUTF8({text}, 1, {characters:d})")


def whole_sum(column: str) -> Sql:
    return either(f"CAST(sum({column}) AS BIGINT)", f"sum({column})")


def sql(template: str, **pieces: Sql | str) -> Sql:
    """Fill each `{name}` in the template. A plain string is SQL too."""
    filled: list[Sql | str] = []
    for literal, name, _, _ in Formatter().parse(template):
        filled += [literal, pieces[name] if name else ""]
    return joined("", filled)


def joined(separator: str, pieces: Iterable[Sql | str]) -> Sql:
    parts = [Sql(piece) if isinstance(piece, str) else piece for piece in pieces]
    whole = Sql(separator.join(part.text for part in parts), tuple(param for part in parts for param in part.params))
    if any(part.for_clickhouse for part in parts):
        return whole._replace(for_clickhouse=joined(separator, [part.for_clickhouse or part for part in parts]))
    return whole


def value(param: object) -> Sql:
    return Sql("?", (param,))


def values(params: Iterable[object]) -> Sql:
    return joined(", ", map(value, params))


def among_ids(column: str, ids: Collection[str], *, is_summed: bool = True) -> Sql:
    """`is_summed` is for `turns` and `conversations`, where DuckDB applies a subquery before it sums, but not a list.

    In the views that join, it is the other way round: with a subquery, every message in the database would be read.
    """
    listed = sql("{column} IN ({ids})", column=column, ids=values(ids or [""]))
    subquery = Sql(f"{column} IN (SELECT unnest(?::VARCHAR[]))", (list(ids),))
    return either(subquery, listed) if is_summed and len(ids) > 1 else listed


def regex(pattern: str) -> Sql:
    """Unless a pattern has alternatives, old ClickHouse seeks its letters in their own case. This one never matches."""
    return either(value(pattern), value(rf"{pattern}|\b\B"))


def wildcards(text: str) -> str:
    """A pattern for this text, in which `*` stands for anything."""
    return ".*".join(map(re.escape, text.split("*")))


def epoch(moment: str) -> Sql:
    """Seconds since 1970."""
    return either(f"epoch({moment})", f"toUInt32(toDateTime(substring(toString({moment}), 1, 19), 'UTC'))")
