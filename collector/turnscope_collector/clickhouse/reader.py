"""Reads the public views in ClickHouse."""

import threading
from collections.abc import Sequence

import pyarrow as pa

from turnscope_collector.clickhouse.counters import checked_counters
from turnscope_collector.clickhouse.literals import bound, respelled
from turnscope_collector.clickhouse.session import Session
from turnscope_schemas.reader import Endpoints, Engine


class ClickHouseReader:
    """A `Reader` whose SQL is ClickHouse's, with `?` for parameters. The server sees to it that it only reads."""

    engine: Engine = "clickhouse"

    def __init__(self, url: str) -> None:
        self._session = Session(url, only_reads=True)
        self._is_checked = False

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        if not self._is_checked:
            self.revision()
        guard = {} if self._session.profile.is_read_only else {"readonly": 1}
        return self._session.select(bound(respelled(query), params), cancel, **guard)

    def revision(self, known: str | None = None) -> str:
        revision = checked_counters(self._session).revision
        self._is_checked = True
        return revision

    def endpoints(self) -> Endpoints | None:
        return None
