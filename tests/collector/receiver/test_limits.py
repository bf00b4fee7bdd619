import gzip
import json
import re
import sys
import tracemalloc
import zlib

import pytest
from grpc import Compression, StatusCode

from tests.support.database import Reading
from tests.support.http import JSON, request
from tests.support.otlp import Trace, spans_request
from tests.support.sending import begin_post, call, field, one_turn, post
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.decode.body import MAX_REQUEST_BYTES, PROTOBUF, decode_body
from turnscope_collector.decode.compression import inflated
from turnscope_schemas.errors import InvalidInputError, QueryError, TooLargeError

GZIP = {"Content-Encoding": "gzip"}
MEBIBYTE = bytes(2**20)


def of_spans(spans, resource=b""):
    return field(1, field(1, resource) + field(2, spans))


def refusal(receiver, body, headers=None):
    """Also proves that the next good request succeeds."""
    reply = post(receiver.endpoints, body, headers)
    assert post(receiver.endpoints).status == 200
    return f"{reply.status} {reply.body.decode(errors='replace')}"


def test_a_body_that_inflates_to_a_gibibyte_is_refused_without_inflating_the_rest():
    stream = zlib.compressobj()
    first, again = (stream.compress(MEBIBYTE) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="64 MiB"):
            inflated(first + again * 1023, "deflate")
        assert tracemalloc.get_traced_memory()[1] < 1.5 * MAX_REQUEST_BYTES
    finally:
        tracemalloc.stop()


def test_the_size_limit_is_exact():
    largest = gzip.compress(MEBIBYTE * 32, 1) * 2
    assert len(inflated(largest, "gzip")) == MAX_REQUEST_BYTES
    with pytest.raises(TooLargeError):
        inflated(largest + gzip.compress(b"x"), "gzip")


@pytest.mark.parametrize("cut", [1, 8, 30])
def test_a_compressed_body_that_was_cut_off_is_never_taken_for_whole(cut):
    with pytest.raises(InvalidInputError, match="ends too early"):
        inflated(gzip.compress(one_turn())[:-cut], "gzip")


def test_a_request_over_the_size_limit_is_refused_however_it_comes(receiver):
    with begin_post(receiver.endpoints, MAX_REQUEST_BYTES + 1) as wire:
        assert wire.recv(12) == b"HTTP/1.1 413"
    for body, headers in ([MEBIBYTE] * 65, {}), (gzip.compress(MEBIBYTE * 13, 1) * 5, GZIP):
        assert re.match(r"(?s)413 .*64 MiB", refusal(receiver, body, headers))
    for compression in (Compression.NoCompression, Compression.Gzip):
        assert call(receiver.endpoints, MEBIBYTE * 65, compression=compression) == StatusCode.RESOURCE_EXHAUSTED
    assert call(receiver.endpoints) == StatusCode.OK


def test_nesting_past_the_limit_is_refused_by_name(receiver):
    value, spelled = field(1, b"x"), {"stringValue": "x"}
    for _ in range(65):
        value, spelled = field(5, field(1, value)), {"arrayValue": {"values": [spelled]}}
    in_json = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": spelled}]}]}]})
    for body, headers in [
        (of_spans(field(2, field(9, field(1, b"key") + field(2, value)))), {}),
        (in_json, JSON),
        ("[" * 100_000, JSON),
    ]:
        assert re.match(r"(?s)400 .*nested", refusal(receiver, body, headers))


def test_a_small_request_cannot_grow_huge_by_repeating_its_resource(receiver):
    resource = field(1, field(1, b"key") + field(2, field(1, b"x" * 100_000)))
    assert re.match(r"(?s)413 .*resources", refusal(receiver, of_spans(field(2, b"") * 2000, resource)))


def test_too_many_records_are_refused_before_any_is_read():
    with pytest.raises(TooLargeError, match="500,000 records"):
        next(iter(decode_body(of_spans(field(2, b"") * 500_001), PROTOBUF, "traces")))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_request_that_takes_too_much_memory_to_decode_is_refused_by_name(receiver):
    assert re.match(r"(?s)413 .*memory", refusal(receiver, of_spans(field(2, b"") * 20_000_000)))


def test_a_chain_of_ten_thousand_spans_is_ordinary(receiver):
    trace = Trace()
    trace.agent("0")
    for number in range(1, 10_000):
        trace.span(str(number), str(number - 1))
    trace.chat("chat", "9999", tokens=(7, 3))
    assert post(receiver.endpoints, spans_request(trace.spans[::-1])).status == 200
    assert Reading(receiver.reader).tuples("SELECT status, input_tokens FROM turns") == [("ok", 7)]


def test_a_query_over_a_limit_is_refused_by_its_name(start):
    receiver = start()
    headers = JSON | {"Authorization": f"Bearer {receiver.token}"}
    for query, name in [
        ("FROM range(100_001)", "100,000 rows"),
        ("SELECT repeat('x', 1000) || range FROM range(1_000_000_000)", "64 MiB"),
        ("SELECT repeat('x', 2_000_000_000)", "10,000,000 items or characters"),
        ("SELECT len(range(1_000_000_000))", "10,000,000 items or characters"),
        ("SELECT 1" + ", 1" * 100_000, "250,000 characters"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "depth"),
    ]:
        reply = request(f"{receiver.endpoints.http_url}/api/sql", json.dumps({"sql": query}), headers)
        assert (reply.status, name in json.loads(reply.body)["message"]) == (400, True), query[:60]


def test_a_query_is_stopped_at_the_time_limit(start):
    receiver = start(query_timeout=0.1)
    with pytest.raises(QueryError, match="time limit"):
        RemoteReader(receiver.endpoints.http_url, receiver.token).sql("SELECT sum(hash(range)) FROM range(1e15::INT8)")


def test_turnscopes_own_readers_have_more_room(receiver):
    reader = RemoteReader(receiver.endpoints.http_url, receiver.token)
    table = reader.sql("SELECT range, repeat('x', 200) FROM range(400_000)")
    assert table.column(0).to_pylist() == list(range(400_000))
    with pytest.raises(QueryError, match="10,000,000 rows"):
        reader.sql("SELECT true FROM range(1_000_000_000_000)")


def test_guarded_functions_mean_what_they_did(db):
    days = "range(DATE '2026-01-01', '2026-01-03', '1 day')"
    query = f"SELECT repeat('ab', ?), lpad('a', 3, '.'), range(1, 7, 2), len({days})"
    assert db.tuples(query, 2) == [("abab", "..a", [1, 3, 5], 2)]
