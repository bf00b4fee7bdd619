"""The few numbers that everybody who uses one ClickHouse database shares. Each only ever rises."""

import socket
import time
from typing import NamedTuple

from turnscope_collector.clickhouse.literals import literal
from turnscope_collector.clickhouse.server import NotThereError
from turnscope_collector.clickhouse.session import Session
from turnscope_schemas.errors import DatabaseError

FORMAT = 2
"""Raise this in any release that changes the tables or views."""


class Marks(NamedTuple):
    format: int
    sweeps: int
    """How often shared content was swept. A shipper that sees this change sends such content again."""
    revision: str


class SchemaError(DatabaseError):
    title = "Wrong schema in ClickHouse"


def read_marks(session: Session) -> Marks:
    try:
        found = session.select("SELECT name, max(value) FROM stored_marks GROUP BY name")
    except NotThereError:
        return Marks(0, 0, "")
    marks = dict(zip(*[column.to_pylist() for column in found.columns], strict=True))
    if (format := marks.get("format", 0)) > FORMAT:
        raise SchemaError(
            f"{session.server.url} has format {format} and this release reads up to format {FORMAT}; upgrade turnscope"
        )
    return Marks(format, marks.get("sweeps", 0), str(sum(marks.values())))


def checked_marks(session: Session) -> Marks:
    """Raises a `SchemaError` unless the database has this release's format."""
    marks = read_marks(session)
    if marks.format < FORMAT:
        state = f"the older format {marks.format}" if marks.format else "no turnscope schema"
        raise SchemaError(f"{session.server.url} has {state}; run `turnscope cluster init` on it")
    return marks


def set_mark(session: Session, name: str, value: int) -> None:
    session.execute(f"INSERT INTO stored_marks (name, value) VALUES ({literal(name)}, {value:d})")


def mark_change(session: Session) -> None:
    """Tells viewers to look again. Each machine has a mark of its own, because their clocks differ."""
    set_mark(session, f"changed by {socket.gethostname()}", time.time_ns() // 1000)
