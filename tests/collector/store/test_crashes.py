import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import pytest

from tests.support.command import serving
from tests.support.database import Reading
from tests.support.http import request
from tests.support.sending import begin_post, one_turn, post
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.access.ownership import AlreadyOwnedError, Ownership


def whole_turns(path):
    return Reading(PathReader(path)).column("SELECT turn_id FROM turns WHERE status = 'ok' AND input_tokens = 10")


def test_every_acknowledged_turn_survives_a_kill_and_the_stale_owner_file_heals(tmp_path, start):
    path, acknowledged, enough = tmp_path / "data" / "a.duckdb", [], threading.Event()

    def send(sender):
        with suppress(OSError, HTTPException):
            for number in itertools.count():
                if post(owner, one_turn(label := f"{sender}{number}")).status == 200:
                    acknowledged.append(label)
                if len(acknowledged) > 20:
                    enough.set()

    with ThreadPoolExecutor(3) as senders, serving(path) as (process, owner):
        senders.map(send, "abc")
        assert enough.wait(60)
        process.kill()
    assert Ownership(path).owner() == owner
    start()
    found = whole_turns(path)
    assert len(set(found)) == len(found)
    assert set(acknowledged) <= set(found)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_request_in_flight_finish(tmp_path, number):
    path, body = tmp_path / "a.duckdb", one_turn()
    with serving(path) as (process, owner), begin_post(owner, len(body), "Expect: 100-continue\r\n") as wire:
        replies = wire.makefile("rb")
        assert replies.readline().startswith(b"HTTP/1.1 100")
        process.send_signal(number)
        with suppress(OSError, HTTPException):
            while request(f"{owner.http_url}/healthz"):
                time.sleep(0.02)
        wire.sendall(body)
        assert b"HTTP/1.1 200" in replies.read()
        assert process.wait(60) == 0
    assert whole_turns(path) == ["t"]


def test_a_second_receiver_says_who_holds_the_database(start):
    first = start()
    with pytest.raises(AlreadyOwnedError, match=f"process {os.getpid()} on {first.endpoints.http_url}"):
        start()
    assert post(first.endpoints).status == 200
    assert whole_turns(first.store.path) == ["t"]
