"""Sends whole traces to ClickHouse. Sending one again, at any point, changes nothing."""

import time
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from turnscope_collector.clickhouse.counters import announce_change, checked_counters
from turnscope_collector.clickhouse.literals import listed
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.tables import table_name
from turnscope_collector.clickhouse.tombstones import delete_traces
from turnscope_collector.store.database import Connection
from turnscope_collector.store.rows import TRACE_ROWS
from turnscope_collector.store.shipped_rows import Sent, ShippedRows, read_traces

TRACES_A_BATCH = 2000

_VERSIONED_KEY = pa.schema({"at_ns": pa.uint64(), "trace_id": pa.string(), "slot": pa.int64(), "version": pa.int64()})


class Shipper:
    def __init__(self, session: Session, source: int) -> None:
        """`source` tells this local database from the others."""
        self._session = session
        self._source = source
        self._sweeps: int | None = None
        self._sent = Sent()

    def ship(self, connection: Connection, trace_keys: Collection[int]) -> None:
        """`connection` must be in a transaction, so that what is read from it belongs together."""
        sweeps = checked_counters(self._session).sweeps
        traces = read_traces(connection, trace_keys)
        self._record_sizes(traces)
        while True:
            if sweeps != self._sweeps:
                self._sweeps, self._sent = sweeps, Sent()
            self._send(ShippedRows(connection, traces, self._sent), traces, sweeps)
            # A deletion that began meanwhile may have missed these rows, and swept content that they need.
            if (sweeps := checked_counters(self._session).sweeps) == self._sweeps:
                return

    def _record_sizes(self, traces: pa.Table) -> None:
        """Note each trace's size. One that has shrunk had a conversation deleted from it, and is shipped afresh."""
        earlier = self._session.select(f"""
            SELECT trace_key, trace_id, at_ns, span_count FROM stored_shipments FINAL
            WHERE source = {self._source} AND trace_key IN {listed(traces["trace_key"].to_pylist())} AND deleted = 0""")
        if earlier.num_rows:
            both = traces.join(earlier.cast(traces.schema), ["trace_key", "trace_id"], right_suffix="_before")
            count, before = pc.field("span_count"), pc.field("span_count_before")
            has_shrunk = (count < before) | ((before > 0) & (pc.field("at_ns") != pc.field("at_ns_before")))
            delete_traces(self._session, self._already_shipped(both.filter(has_shrunk)))
        entries = traces.append_column("source", pa.repeat(self._source, traces.num_rows))
        self._session.insert("stored_shipments", _versioned(entries, time.time_ns() // 1000))

    def _already_shipped(self, traces: pa.Table) -> list[str]:
        """The ids of those whose present first span is in ClickHouse already.

        When retention drops a trace and a late span of it arrives, it looks shrunken too, but must not be deleted.
        """
        if not traces.num_rows:
            return []
        starts, ids = (listed(traces[name].to_pylist()) for name in ("at_ns", "trace_id"))
        query = f"SELECT DISTINCT trace_id FROM stored_spans WHERE at_ns IN {starts} AND trace_id IN {ids}"
        return self._session.values(query)

    def _send(self, rows: ShippedRows, traces: pa.Table, sweeps: int) -> None:
        """Content goes before the rows that refer to it."""
        now = time.time_ns() // 1000
        # A sweep gives its tombstones an odd version, so content that is sent after it replaces them.
        for table, chunks, version in (
            ("stored_fragments", rows.fragments(), 2 * sweeps),
            ("stored_bodies", rows.bodies(), 2 * sweeps),
            ("stored_spans", rows.spans(), now),
            ("stored_logs", rows.logs(), now),
        ):
            for chunk in chunks:
                self._session.insert(table, _versioned(chunk, version))
        for kind in TRACE_ROWS:
            self._replace(table_name(kind), rows.trace_rows(kind), traces, now)
        self._replace("stored_segments", rows.segments(), traces, now)
        announce_change(self._session)
        self._sent = rows.sent

    def _replace(self, table: str, chunks: Iterable[pa.Table], traces: pa.Table, now: int) -> None:
        """A regrouped trace may have fewer rows than it had, so the rows that were there get tombstones.

        They go in the same insert as the trace's first new rows, which outrank them, so that nothing counts twice.
        """
        starts = listed(traces["at_ns"].to_pylist())
        earlier = self._session.select(f"SELECT at_ns, trace_id, slot, version FROM {table} WHERE at_ns IN {starts}")
        earlier = earlier.cast(_VERSIONED_KEY).join(traces, ["at_ns", "trace_id"], join_type="left semi")
        # Whatever the clocks say, this comes after what is there.
        version = max(now, (pc.max(earlier["version"]).as_py() or 0) + 2)
        tombstones = _versioned(earlier.drop_columns("version"), version - 1, deleted=True)
        for chunk in chunks:
            is_own = pc.is_in(tombstones["trace_id"], chunk["trace_id"])
            both = [_versioned(chunk, version), tombstones.filter(is_own)]
            self._session.insert(table, pa.concat_tables(both, promote_options="default"))
            tombstones = tombstones.filter(pc.invert(is_own))
        # These are of traces that have no rows left. The last chunk supplies the other columns.
        self._session.insert(table, pa.concat_tables([chunk[:0], tombstones], promote_options="default"))


def _versioned(rows: pa.Table, version: int, deleted: bool = False) -> pa.Table:
    rows = rows.append_column("version", pa.repeat(version, rows.num_rows))
    return rows.append_column("deleted", pa.repeat(deleted, rows.num_rows))
