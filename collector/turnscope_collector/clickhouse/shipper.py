"""Sends whole traces to ClickHouse. Sending one again, at any point, changes nothing."""

import time
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from turnscope_collector.clickhouse.counters import checked_marks, mark_change
from turnscope_collector.clickhouse.literals import listed
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.tables import TRACE_TABLES
from turnscope_collector.clickhouse.tombstones import forget_traces
from turnscope_collector.store.database import Connection
from turnscope_collector.store.shipped_rows import Sent, ShippedRows, TraceBatch

TRACES_A_BATCH = 2000


class Shipper:
    def __init__(self, session: Session, source: int) -> None:
        """`source` tells this local database from the others."""
        self._session = session
        self._source = source
        self._sweeps: int | None = None
        self._sent = Sent()

    def ship(self, connection: Connection, trace_keys: Collection[int]) -> None:
        """`connection` must be in a transaction, so that what is read from it belongs together."""
        sweeps = checked_marks(self._session).sweeps
        batch = TraceBatch(connection, trace_keys)
        self._enter(batch.traces)
        while True:
            if sweeps != self._sweeps:
                self._sweeps, self._sent = sweeps, Sent()
            self._send(batch.rows(self._sent), batch.traces, sweeps)
            # A sweep that began meanwhile may have missed these rows, and taken content that they need.
            if (sweeps := checked_marks(self._session).sweeps) == self._sweeps:
                return

    def _enter(self, traces: pa.Table) -> None:
        """Note each trace's size. One that has shrunk had a conversation deleted from it, and is shipped afresh."""
        earlier = self._session.select(f"""
            SELECT trace_key, trace_id, at_ns, span_count FROM stored_shipments FINAL
            WHERE source = {self._source} AND trace_key IN {listed(traces["trace_key"].to_pylist())} AND deleted = 0""")
        if earlier.num_rows:
            both = traces.join(earlier.cast(traces.schema), ["trace_key", "trace_id"], right_suffix="_before")
            count, before = pc.field("span_count"), pc.field("span_count_before")
            has_shrunk = (count < before) | ((before > 0) & (pc.field("at_ns") != pc.field("at_ns_before")))
            forget_traces(self._session, self._begun_there(both.filter(has_shrunk)))
        entries = traces.append_column("source", pa.repeat(self._source, traces.num_rows))
        self._session.insert("stored_shipments", _versioned(entries, time.time_ns() // 1000))

    def _begun_there(self, traces: pa.Table) -> list[str]:
        """Leaves out a late span of a trace that retention took, which looks shrunken if it got that trace's key."""
        if not traces.num_rows:
            return []
        starts, ids = (listed(traces[name].to_pylist()) for name in ("at_ns", "trace_id"))
        query = f"SELECT DISTINCT trace_id FROM stored_spans WHERE at_ns IN {starts} AND trace_id IN {ids}"
        return self._session.values(query)

    def _send(self, rows: ShippedRows, traces: pa.Table, sweeps: int) -> None:
        now = time.time_ns() // 1000
        # A sweep's tombstones have the odd version in between.
        self._session.insert("stored_fragments", _versioned(rows.fragments, 2 * sweeps))
        self._session.insert("stored_bodies", _versioned(rows.bodies, 2 * sweeps))
        self._session.insert("stored_spans", _versioned(rows.spans, now))
        self._session.insert("stored_logs", _versioned(rows.logs, now))
        for table, its_rows in zip(TRACE_TABLES, rows.trace_rows, strict=True):
            self._replace(table, its_rows, traces, now)
        self._replace("stored_segments", rows.segments, traces, now)
        mark_change(self._session)
        self._sent = self._sent.including(rows)

    def _replace(self, table: str, rows: pa.Table, traces: pa.Table, now: int) -> None:
        """A regrouped trace may have fewer rows than it had. Tombstones for the rest go in the same insert."""
        starts = listed(traces["at_ns"].to_pylist())
        earlier = self._session.select(f"SELECT at_ns, trace_id, slot, version FROM {table} WHERE at_ns IN {starts}")
        keys = ["at_ns", "trace_id", "slot"]
        earlier = earlier.cast(_versioned(rows, 0).select([*keys, "version"]).schema)
        earlier = earlier.join(traces, ["at_ns", "trace_id"], join_type="left semi")
        # Whatever the clocks say, this comes after what is there.
        version = max(now, (pc.max(earlier["version"]).as_py() or 0) + 2)
        tombstones = _versioned(earlier.select(keys), version - 1, deleted=True)
        self._session.insert(
            table, pa.concat_tables([_versioned(rows, version), tombstones], promote_options="default")
        )


def _versioned(rows: pa.Table, version: int, deleted: bool = False) -> pa.Table:
    rows = rows.append_column("version", pa.repeat(version, rows.num_rows))
    return rows.append_column("deleted", pa.repeat(deleted, rows.num_rows))
