"""SQL that is put together from pieces, each with its own parameters. A user's text is only ever a parameter."""

from __future__ import annotations

from collections.abc import Iterable
from string import Formatter
from typing import TYPE_CHECKING, NamedTuple

from turnscope_schemas.reader import Reader

if TYPE_CHECKING:
    import pyarrow as pa


class Sql(NamedTuple):
    text: str
    params: tuple[object, ...] = ()

    def run(self, reader: Reader) -> pa.Table:
        return reader.sql(self.text, self.params)


def sql(template: str, **pieces: Sql | str) -> Sql:
    """Fill each `{name}` in the template. A plain string is SQL too."""
    filled: list[Sql | str] = []
    for literal, name, _, _ in Formatter().parse(template):
        filled += [literal, pieces[name] if name else ""]
    return joined("", filled)


def joined(separator: str, pieces: Iterable[Sql | str]) -> Sql:
    parts = [Sql(piece) if isinstance(piece, str) else piece for piece in pieces]
    return Sql(separator.join(part.text for part in parts), tuple(param for part in parts for param in part.params))


def value(param: object) -> Sql:
    return Sql("?", (param,))


def values(params: Iterable[object]) -> Sql:
    return joined(", ", map(value, params))
