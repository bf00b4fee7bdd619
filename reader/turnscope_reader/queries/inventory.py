"""One quick query that says which of the slower ones about some conversations would find nothing, or nothing new."""

from collections.abc import Collection
from typing import NamedTuple

from turnscope_schemas.reader import Reader

LARGE_BYTES = 64_000
"""A larger message or step is read as a preview until it is opened."""


class Inventory(NamedTuple):
    """Each number is a checksum, and 0 if there is certainly nothing of that kind."""

    turns: int = 0
    forks: int = 0
    """One of the conversations is a fork, or has one."""
    large_values: int = 0
    retrievals: int = 0
    findings: int = 0
    running_steps: int = 0
    scores: int = 0
    marks: int = 0


UNKNOWN = Inventory(*[-1] * len(Inventory._fields))
"""Anything may be there, and may have changed."""


def take_inventory(reader: Reader, conversation_ids: Collection[str]) -> Inventory:
    if reader.engine != "duckdb":
        return UNKNOWN
    found = reader.sql(f"FROM _inventory(?::VARCHAR[], {LARGE_BYTES})", [list(conversation_ids)])
    return Inventory(**{row["kind"]: int(row["checksum"]) for row in found.to_pylist()})


def may_have_marks(reader: Reader) -> bool:
    return reader.engine != "duckdb" or len(reader.sql("FROM _any_mark()")) > 0
