import gzip
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import pytest
from grpc import StatusCode

from tests.support.database import Reading
from tests.support.otlp import trace_id
from tests.support.sending import EXPORT, begin_post, call, channel, one_turn, post
from turnscope_collector import error_log
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.access.sandbox import run_query
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.receiver import backlog, grpc_server, otlp_http
from turnscope_collector.store.derivation import trace_rows
from turnscope_collector.store.derivation.staleness import mark_all_stale
from turnscope_schemas.errors import QueryError, UnavailableError

ENDLESS = "SELECT sleep_ms(1000) FROM range(1000000)"


def turn_ids(receiver):
    return Reading(receiver.reader).column("SELECT turn_id FROM turns ORDER BY 1")


@contextmanager
def full_disk():
    """No file can grow. Small ones, such as pytest's own, still can."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16 * 2**10, before[1]))
    try:
        # A module that is first imported now would be cached cut short, and never load again.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def busy_writer(store):
    has_begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(store.run, lambda tables: (has_begun.set(), may_end.wait()))
        has_begun.wait()
        try:
            yield
        finally:
            may_end.set()


def test_a_full_disk_tells_senders_to_come_back_and_heals_by_itself(receiver):
    assert post(receiver.endpoints, one_turn("before")).status == 200
    receiver.store.change(lambda ingest: mark_all_stale(ingest.tables))
    with full_disk():
        reply = post(receiver.endpoints, one_turn("during"))
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert call(receiver.endpoints, one_turn("during")) == StatusCode.UNAVAILABLE
        assert Reading(receiver.reader).value("SELECT count(*) FROM spans") == 2
        with pytest.raises(UnavailableError, match="newest turns"):
            turn_ids(receiver)
    assert post(receiver.endpoints, one_turn("during")).status == 200
    assert turn_ids(receiver) == ["before", "during"]


def test_a_disk_too_full_for_the_error_log_heals_too(receiver):
    assert post(receiver.endpoints, one_turn("before")).status == 200
    assert turn_ids(receiver) == ["before"]
    error_log.current_path().write_text("an earlier error\n" * 2000)
    with full_disk():
        reply = post(receiver.endpoints, one_turn("during"))
        assert reply.status == 503
        assert error_log.see_log().encode() in reply.body
    assert post(receiver.endpoints, one_turn("during")).status == 200
    assert turn_ids(receiver) == ["before", "during"]


def test_the_writer_outlives_a_failure_to_report_a_failure(db, monkeypatch):
    monkeypatch.setattr(error_log, "record", lambda error: {}["a bug"])
    with pytest.raises(UnavailableError, match="a bug"):
        db.store.run(lambda tables: 1 / 0)
    assert db.store.run(lambda tables: "alive") == "alive"


@pytest.mark.parametrize("is_read_first", [False, True])
def test_a_failed_checkpoint_loses_nothing_and_heals_even_under_a_running_query(receiver, is_read_first):
    post(receiver.endpoints, one_turn("before"))
    cancel = threading.Event()
    with receiver.store.connect() as held, ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        query = pool.submit(run_query, held, ENDLESS, (), cancel)
        stack.callback(cancel.set)
        with full_disk():
            with pytest.raises(UnavailableError, match="invalidated"):
                receiver.store.run(lambda tables: tables.execute("CHECKPOINT"))
            if is_read_first:
                assert turn_ids(receiver) == ["before"]
            assert post(receiver.endpoints, one_turn("during")).status == 503
        assert post(receiver.endpoints, one_turn("later")).status == 200
    assert isinstance(query.exception(), QueryError)
    assert turn_ids(receiver) == ["before", "later"]


def test_a_full_queue_tells_senders_to_come_back_and_then_drains(receiver, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_BACKLOG_BYTES", 300_000)
    bodies = {label: one_turn(label, "x" * 200_000) for label in "ab"}
    with ThreadPoolExecutor(2) as senders:
        with busy_writer(receiver.store):
            # Compressed, since it is what they grow to that fills memory.
            send = partial(post, receiver.endpoints, headers={"Content-Encoding": "gzip"})
            sent = {senders.submit(send, gzip.compress(body)): label for label, body in bodies.items()}
            refused = next(as_completed(sent))
            assert (refused.result().status, refused.result().headers["Retry-After"]) == (503, "1")
            assert call(receiver.endpoints, bodies["a"]) == StatusCode.UNAVAILABLE
        assert sorted(each.result().status for each in sent) == [200, 503]
    assert post(receiver.endpoints, bodies[sent[refused]]).status == 200
    assert turn_ids(receiver) == ["a", "b"]


def test_huge_requests_leave_room_for_ordinary_ones():
    queue = backlog.Backlog()
    with queue.reservation() as first, queue.reservation() as second, queue.reservation() as third:
        first(64 * 2**20)
        second(32 * 2**20)
        with pytest.raises(UnavailableError, match="queue"):
            second(33 * 2**20)
        third(5 * 2**20)


def test_stalled_senders_hold_up_nobody(receiver, monkeypatch):
    monkeypatch.setattr(grpc_server, "_NEW_READ_SECONDS", 0.001)
    ended = threading.Event()
    with ExitStack() as stack:
        opened = stack.enter_context(channel(receiver.endpoints))
        stack.callback(ended.set)
        silent = [opened.stream_unary(EXPORT).future(iter(ended.wait, True)) for _ in range(60)]
        for _ in range(60):
            stack.enter_context(begin_post(receiver.endpoints, 1000)).sendall(b"\n")
        assert post(receiver.endpoints, one_turn("http")).status == 200
        assert opened.unary_unary(EXPORT)(one_turn("grpc"), timeout=60) == b""
        assert not all(each.done() for each in silent)
    assert turn_ids(receiver) == ["grpc", "http"]


def test_a_sender_that_falls_silent_is_told_to_try_again(receiver, monkeypatch):
    monkeypatch.setattr(otlp_http, "STALL_SECONDS", 0.05)
    with begin_post(receiver.endpoints, 1000) as wire:
        assert wire.recv(12) == b"HTTP/1.1 503"


def test_slow_queries_do_not_stop_ingest(receiver):
    reader, cancel = RemoteReader(receiver.endpoints.http_url, receiver.token), threading.Event()
    with ThreadPoolExecutor(45) as clients:
        queries = [clients.submit(reader.sql, ENDLESS, cancel=cancel) for _ in range(45)]
        try:
            assert [post(receiver.endpoints, one_turn(label)).status for label in "abc"] == [200] * 3
            assert not any(query.done() for query in queries)
        finally:
            cancel.set()


def test_an_unforeseen_error_is_never_a_500(receiver, monkeypatch):
    monkeypatch.setattr(receiver.store, "accept", lambda decode, size: 1 / 0)
    reply = post(receiver.endpoints, "{}", {"Content-Type": "application/json"})
    assert (reply.status, "ZeroDivisionError" in json.loads(reply.body)["message"]) == (503, True)
    assert call(receiver.endpoints) == StatusCode.UNAVAILABLE


def test_a_bug_in_assembly_costs_one_traces_turns_visibly_and_no_facts(receiver, monkeypatch):
    assemble = trace_rows.assemble_trace
    monkeypatch.setattr(trace_rows, "assemble_trace", lambda id, *more: 1 / 0 if id == bad else assemble(id, *more))
    bad = trace_id("bad").hex()
    assert post(receiver.endpoints, one_turn("bad") + one_turn("good")).status == 200
    assert turn_ids(receiver) == ["good"]
    reading = Reading(receiver.reader)
    assert (reading.value("SELECT count(*) FROM spans"), reading.value("SELECT trace_id FROM problems")) == (4, bad)


def test_a_worker_that_died_while_idle_costs_no_request(db):
    db.store.receive(partial(protobuf_pieces, one_turn("a"), "traces"), 2**20)
    [worker] = db.store._workers._idle
    worker._process.kill()
    db.store.receive(partial(protobuf_pieces, one_turn("b"), "traces"), 2**20)
    with pytest.raises(UnavailableError, match="ended"):
        db.store.receive(partial(os._exit, 1), 2**20)
    assert db.value("SELECT count(*) FROM turns") == 2


def test_a_small_body_that_inflates_to_a_large_one_goes_to_a_worker(receiver):
    body = gzip.compress(one_turn(prompt="x" * 2**20))
    assert post(receiver.endpoints, body, {"Content-Encoding": "gzip"}).status == 200
    assert len(receiver.store._workers._idle) == 1
