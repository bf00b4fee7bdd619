"""Whatever one trace does to its derivation, the others are stored, derived and read."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from tests.support.otlp import Trace, turn
from turnscope_collector.store.derivation import trace_rows
from turnscope_collector.store.derivation.replace import DerivedTables
from turnscope_collector.store.ingest import deriver
from turnscope_schemas.errors import QueryError, UnavailableError

CRASHING = """
import os, sys
from pathlib import Path
from turnscope_collector.store.derivation import trace_rows
from turnscope_collector.store.store import Store

def assemble(trace_id, steps, real=trace_rows.assemble_trace):
    return os._exit(9) if trace_id == sys.argv[2] else real(trace_id, steps)

trace_rows.assemble_trace = assemble
while not (child := os.fork()) or os.waitpid(child, 0)[1]:
    if not child:
        store = Store(Path(sys.argv[1]))
        store.catch_up()
        store.close()
        os._exit(0)
"""


def send_turns(db, count):
    """Returns their trace ids. One small request, so that they are all put off."""
    db.send([span for number in range(count) for span in turn(f"t{number}", number, [], "Hi" * 100, "Hello")])
    return [each for (each,) in db.store.run(lambda tables: tables.select("SELECT trace_id FROM facts.traces"))]


def before_assembly(monkeypatch, action):
    real = trace_rows.assemble_trace
    monkeypatch.setattr(
        trace_rows, "assemble_trace", lambda trace_id, steps: (action(trace_id), real(trace_id, steps))[1]
    )


@pytest.fixture
def held(monkeypatch):
    """Assembly sets `entered`, and waits for `released`."""
    entered, released = threading.Event(), threading.Event()
    before_assembly(monkeypatch, lambda _: (entered.set(), released.wait(60)))
    yield entered, released
    released.set()


@pytest.mark.parametrize(
    ("error", "reason"),
    [(KeyError("x"), "KeyError"), (MemoryError(), "memory"), (duckdb.OutOfMemoryException("full"), "memory")],
)
def test_a_trace_that_fails_goes_to_problems_and_the_rest_are_derived(db, monkeypatch, error, reason):
    real = DerivedTables.replace

    def replace(self, traces, rows):
        if bad in [trace.trace_id for trace in traces]:
            raise error
        real(self, traces, rows)

    monkeypatch.setattr(DerivedTables, "replace", replace)
    bad = send_turns(db, 5)[2]
    assert db.value("SELECT count(*) FROM turns") == 4
    [(trace_id, problem)] = db.tuples("SELECT trace_id, problem FROM problems")
    assert (trace_id, reason in problem) == (bad, True)


@pytest.mark.parametrize("error", [duckdb.IOException("disk full"), duckdb.OutOfMemoryException("a query took it")])
def test_the_machines_fault_blames_no_trace_and_refuses_no_sender(db, monkeypatch, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch, db.store.connect():
        patch.setattr(deriver, "BATCH_TRACES", 2)
        patch.setattr(DerivedTables, "replace", fail)
        send_turns(db, 3)
        assert db.send(turn("more", 9, [], "Hi", "Hello")).spans
        with pytest.raises(UnavailableError, match="not derived yet"):
            db.rows("FROM turns")
    assert db.tuples("SELECT count(*), (SELECT count(*) FROM problems) FROM turns") == [(4, 0)]


@pytest.mark.slow
def test_a_trace_that_kills_the_process_is_given_up(db):
    bad = send_turns(db, 3)[1]
    db.rows("FROM turns")
    db.store.change(lambda ingest: ingest.tables.execute("INSERT INTO derived.stale_traces VALUES (1), (2), (3)"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(db.store, "catch_up", lambda *_: None)
        db.close()
    subprocess.run([sys.executable, "-c", CRASHING, db.path, bad], check=True, timeout=120)
    db.__init__(db.path)
    assert db.value("SELECT count(*) FROM turns") == 2
    assert db.column("SELECT trace_id FROM problems WHERE problem LIKE '%ended 4 times%'") == [bad]
    assert not list(db.path.parent.glob("*.deriving"))


def test_a_batch_is_bounded_in_bytes(db, monkeypatch):
    batches, real = [], DerivedTables.replace
    monkeypatch.setattr(deriver, "BATCH_BYTES", 1)
    monkeypatch.setattr(
        DerivedTables, "replace", lambda self, traces, rows: (batches.append(len(traces)), real(self, traces, rows))
    )
    send_turns(db, 3)
    assert (db.value("SELECT count(*) FROM turns"), batches) == (3, [1, 1, 1])


def test_large_values_do_not_pile_up_for_the_next_query(db, monkeypatch):
    def stale_after_sending(size):
        trace = Trace(f"trace of {size}")
        trace.agent("agent")
        trace.tool("read", "agent", (1, 2), {}, "word " * (size // 5))
        db.send(trace.spans)
        return db.store.run(lambda tables: len(tables.select("FROM derived.stale_traces")))

    monkeypatch.setattr(deriver, "_MOST_STALE_BYTES", 250_000)
    assert stale_after_sending(600_000) == 0
    assert [stale_after_sending(100_000 + 5 * number) for number in range(5)] == [1, 2, 3, 1, 2]


def test_a_slow_trace_holds_up_no_sender_and_its_query_can_be_cancelled(db, held):
    (entered, released), cancel, trace = held, threading.Event(), Trace()
    trace.agent("agent")
    db.send(trace.spans)
    with ThreadPoolExecutor() as threads:
        query = threads.submit(db.reader.sql, "FROM turns", cancel=cancel)
        assert entered.wait(60)
        assert db.send([trace.tool("late", "agent")]).spans == 1
        cancel.set()
        with pytest.raises(QueryError, match="cancelled"):
            query.result(60)
    released.set()
    assert db.value("SELECT tool_call_count FROM turns") == 1


def test_a_trace_deleted_while_it_is_assembled_does_not_come_back(db, held):
    entered, released = held
    send_turns(db, 1)
    with ThreadPoolExecutor() as threads:
        query = threads.submit(db.rows, "FROM turns")
        assert entered.wait(60)
        db.store.change(lambda ingest: ingest.tables.execute("DELETE FROM facts.spans; DELETE FROM facts.traces"))
        released.set()
        assert query.result(60) == []
