"""The few numbers that everybody who uses one ClickHouse database shares. Each only ever rises.

They are in the table `stored_marks`, which every release must find under that name to learn the format.
"""

import socket
import time
from typing import NamedTuple

from turnscope_collector.clickhouse.literals import literal
from turnscope_collector.clickhouse.server import NotThereError
from turnscope_collector.clickhouse.session import Session
from turnscope_schemas.errors import DatabaseError

FORMAT = 2
"""Raise this in any release that changes the tables or views."""


class Counters(NamedTuple):
    format: int
    sweeps: int
    """How often shared content was swept. A shipper that sees this change sends such content again."""
    revision: str


class SchemaError(DatabaseError):
    title = "Wrong schema in ClickHouse"


def read_counters(session: Session) -> Counters:
    try:
        found = session.select("SELECT name, max(value) FROM stored_marks GROUP BY name")
    except NotThereError:
        return Counters(0, 0, "")
    counters = dict(zip(*[column.to_pylist() for column in found.columns], strict=True))
    if (format := counters.get("format", 0)) > FORMAT:
        raise SchemaError(
            f"{session.server.url} has format {format} and this release reads up to format {FORMAT}; upgrade turnscope"
        )
    return Counters(format, counters.get("sweeps", 0), str(sum(counters.values())))


def checked_counters(session: Session) -> Counters:
    """Raises a `SchemaError` unless the database has this release's format."""
    counters = read_counters(session)
    if counters.format < FORMAT:
        state = f"the older format {counters.format}" if counters.format else "no turnscope schema"
        raise SchemaError(f"{session.server.url} has {state}; run `turnscope cluster init` on it")
    return counters


def set_counter(session: Session, name: str, value: int) -> None:
    session.execute(f"INSERT INTO stored_marks (name, value) VALUES ({literal(name)}, {value:d})")


def announce_change(session: Session) -> None:
    """Tells viewers to look again. Each machine has a counter of its own, because their clocks differ."""
    set_counter(session, f"changed by {socket.gethostname()}", time.time_ns() // 1000)
