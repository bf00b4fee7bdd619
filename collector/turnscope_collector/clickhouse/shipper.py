"""Sends whole traces to ClickHouse. Sending one again, at any point, changes nothing."""

import time
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from turnscope_collector.clickhouse.cargo import Cargo, Loader
from turnscope_collector.clickhouse.erasing import forget_traces
from turnscope_collector.clickhouse.literals import listed
from turnscope_collector.clickhouse.marks import checked_marks, mark_change
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.store.database import Connection

TRACES_A_BATCH = 2000

_REMEMBERED_DIGESTS = 1_000_000
_NOTHING = pa.array([], pa.uint64())


class Shipper:
    def __init__(self, session: Session, source: int) -> None:
        """`source` tells this local database from the others."""
        self._session = session
        self._source = source
        self._sweeps: int | None = None
        self._sent_content = _NOTHING
        # Log records with no trace make up one trace that never stops growing, so only its new ones are sent.
        self._sent_logs = _NOTHING

    def ship(self, connection: Connection, trace_keys: Collection[int]) -> None:
        """`connection` must be in a transaction, so that what is read from it belongs together."""
        sweeps = checked_marks(self._session).sweeps
        loader = Loader(connection, trace_keys)
        self._enter(loader.traces)
        while True:
            if sweeps != self._sweeps:
                self._sweeps, self._sent_content, self._sent_logs = sweeps, _NOTHING, _NOTHING
            self._send(loader.cargo(pa.chunked_array([self._sent_content, self._sent_logs])), loader.traces, sweeps)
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
            forget_traces(self._session, both.filter(has_shrunk)["trace_id"].to_pylist())
        entries = traces.append_column("source", pa.repeat(self._source, traces.num_rows))
        self._session.insert("stored_shipments", _versioned(entries, time.time_ns() // 1000))

    def _send(self, cargo: Cargo, traces: pa.Table, sweeps: int) -> None:
        now = time.time_ns() // 1000
        # A sweep's tombstones have the odd version in between.
        self._session.insert("stored_fragments", _versioned(cargo.fragments, 2 * sweeps))
        self._session.insert("stored_bodies", _versioned(cargo.bodies, 2 * sweeps))
        self._session.insert("stored_spans", _versioned(cargo.spans, now))
        self._session.insert("stored_logs", _versioned(cargo.logs, now))
        self._replace("stored_problems", cargo.problems, traces, now)
        self._replace("stored_segments", cargo.segments, traces, now)
        mark_change(self._session)
        content = [self._sent_content, *cargo.fragments["digest"].chunks, *cargo.bodies["digest"].chunks]
        self._sent_content = pa.concat_arrays(content)[-_REMEMBERED_DIGESTS:]
        traceless = cargo.logs["slot"].filter(pc.equal(cargo.logs["trace_id"], ""))
        self._sent_logs = pa.concat_arrays([self._sent_logs, *traceless.chunks])

    def _replace(self, table: str, rows: pa.Table, traces: pa.Table, now: int) -> None:
        """A regrouped trace may have fewer rows than it had. Tombstones for the rest go in the same insert."""
        earlier = self._session.select(f"""
            SELECT at_ns, trace_id, slot, version FROM {table}
            WHERE at_ns IN {listed(traces["at_ns"].to_pylist())}
                AND trace_id IN {listed(traces["trace_id"].to_pylist())}""")
        # Whatever the clocks say, this comes after what is there.
        version = max(now, (pc.max(earlier["version"]).as_py() or 0) + 2)
        keys = ["at_ns", "trace_id", "slot"]
        tombstones = _versioned(earlier.select(keys).cast(rows.select(keys).schema), version - 1, deleted=True)
        self._session.insert(
            table, pa.concat_tables([_versioned(rows, version), tombstones], promote_options="default")
        )


def _versioned(rows: pa.Table, version: int, deleted: bool = False) -> pa.Table:
    rows = rows.append_column("version", pa.repeat(version, rows.num_rows))
    return rows.append_column("deleted", pa.repeat(deleted, rows.num_rows))
