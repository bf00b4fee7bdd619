"""Two `turnscope serve` processes share the sample traces, and ship them to two shards while things go wrong."""

import threading
import time
import zlib
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.collector.clickhouse.cluster.comparing import assert_same_views
from tests.collector.clickhouse.cluster.samples import sample_requests
from tests.support.command import serving
from tests.support.database import Reading
from tests.support.http import JSON, PROTOBUF, request
from turnscope_collector.access.remote import RemoteReader


class Receiver(Reading):
    def __init__(self, owner):
        super().__init__(RemoteReader(owner.http_url, owner.token))
        self.url = owner.http_url

    def send(self, requests):
        for signal, encoding, body in requests:
            assert request(f"{self.url}/v1/{signal}", body, PROTOBUF if encoding == "pb" else JSON).status == 200

    def backlog(self):
        return self.value("SELECT count(*) FROM meta.outbox")

    def error(self):
        return self.value("SELECT value FROM meta.settings WHERE name = 'shipping_error'")


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def drain(*receivers):
    until(lambda: not any(receiver.backlog() for receiver in receivers))


@pytest.fixture(scope="module")
def shares(one_machine):
    """Each receiver's requests. The stated exception is kept out of it: turns with no conversation id stay together."""
    together = dict(
        one_machine.tuples("""
            SELECT trace_id, conversation_id FROM derived.segments
            QUALIFY bool_or(stated_conversation_id IS NULL) OVER (PARTITION BY conversation_id)""")
    )

    def share(number):
        def is_kept(trace_id):
            return zlib.crc32(together.get(trace_id, trace_id).encode()) % 2 == number

        return [each.only(is_kept) for each in sample_requests()]

    return share(0), share(1)


@contextmanager
def receiver_on(database, url):
    with serving(database, "--clickhouse", url) as (process, owner):
        yield process, Receiver(owner)


@contextmanager
def pair(folder, url, nodes):
    """Each ships through a node of its own."""
    with ExitStack() as stack:
        urls = [url.replace(nodes[0].address, node.address) for node in nodes]
        yield [stack.enter_context(receiver_on(folder / f"{at}.duckdb", each))[1] for at, each in enumerate(urls)]


def assert_as_on_one_machine(url, one_machine):
    # A log record's place in its request changes when the request is split.
    assert_same_views(url, one_machine, ignoring={"ordinal"})


def test_two_receivers_give_the_views_of_one(two_shards, new_database, shares, one_machine, tmp_path):
    url = new_database(two_shards)
    with pair(tmp_path, url, two_shards) as receivers:
        for receiver, requests in zip(receivers, shares, strict=True):
            receiver.send(requests)
        drain(*receivers)
        on_both = set.intersection(*[set(each.column("SELECT conversation_id FROM turns")) for each in receivers])
    assert len(on_both) > 10
    assert_as_on_one_machine(url, one_machine)


def test_nothing_is_lost_while_a_shard_is_down(two_shards, new_database, shares, one_machine, tmp_path):
    url = new_database(two_shards)
    with pair(tmp_path, url, two_shards) as receivers:
        for receiver, requests in zip(receivers, shares, strict=True):
            receiver.send(requests[: len(requests) // 2])
        two_shards[1].kill()
        try:
            for receiver, requests in zip(receivers, shares, strict=True):
                receiver.send(requests[len(requests) // 2 :])
            until(lambda: "cannot reach one of its shards" in receivers[0].error())
            until(lambda: "cannot be reached" in receivers[1].error())
            assert all(receiver.backlog() for receiver in receivers)
        finally:
            two_shards[1].start()
        drain(*receivers)
        until(lambda: not any(receiver.error() for receiver in receivers))
    assert_as_on_one_machine(url, one_machine)


@contextmanager
def holding_proxy(address, table):
    """Passes requests on, but keeps back the reply to an insert into `table`. Yields its address, and when it has."""
    has_held, may_go = threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
                connection.request("POST", self.path, body)
                response = connection.getresponse()
                reply = response.read()
            if f"INTO+{table}" in self.path:
                has_held.set()
                may_go.wait()
                return
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}", has_held
        finally:
            may_go.set()
            proxy.shutdown()


def test_nothing_counts_twice_after_a_receiver_is_killed_while_shipping(
    two_shards, new_database, shares, one_machine, tmp_path
):
    url = new_database(two_shards)
    with (
        holding_proxy(two_shards[0].address, "stored_segments") as (address, has_held),
        receiver_on(tmp_path / "0.duckdb", url.replace(two_shards[0].address, address)) as (process, receiver),
    ):
        receiver.send(shares[0])
        assert has_held.wait(90)
        process.kill()
    with pair(tmp_path, url, two_shards) as receivers:
        receivers[1].send(shares[1])
        drain(*receivers)
    assert_as_on_one_machine(url, one_machine)
