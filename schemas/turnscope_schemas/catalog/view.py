"""How a view is declared."""

from collections.abc import Mapping
from typing import NamedTuple


class Aggregate(NamedTuple):
    """A column of `turns` or `conversations` that both databases work out from the segments in the same way."""

    sql: str
    """SQL that both accept, plus `first(x)` and `last(x)`, which skip NULLs, and `total(x)` for whole numbers."""
    description: str


class View:
    def __init__(self, description: str, columns: Mapping[str, str | Aggregate]) -> None:
        self.description = description
        self.columns = {name: each if isinstance(each, str) else each.description for name, each in columns.items()}
        self.aggregates = {name: each.sql for name, each in columns.items() if isinstance(each, Aggregate)}
