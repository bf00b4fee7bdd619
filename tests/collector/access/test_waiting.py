import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from tests.support.command import serving
from turnscope_collector.access import http_client, ownership, remote
from turnscope_collector.access.by_path import PathReader, run_on_database
from turnscope_collector.access.ownership import Ownership
from turnscope_collector.access.remote import RemoteReader, UnreachableError
from turnscope_collector.access.suspension import SuspendedError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(http_client, "_SECONDS_BETWEEN_CHECKS", 0.05)
    monkeypatch.setattr(ownership, "_SUSPENDED_SECONDS", 0.1)


@contextmanager
def suspended(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_suspended_receiver_is_named_and_gets_no_request_to_carry_out_later(tmp_path, monkeypatch, run):
    monkeypatch.setattr(remote, "_HEALTH_SECONDS", (0.1, 0.2))
    path = tmp_path / "a.duckdb"
    with serving(path) as (process, owner), suspended(process):
        named = f"process {process.pid} owns .* suspended"
        with pytest.raises(SuspendedError, match=named):
            PathReader(path).sql("SELECT 1")
        with pytest.raises(SuspendedError, match=named):
            Ownership(path).acquire()
        with pytest.raises(UnreachableError, match="does not answer"):
            RemoteReader(owner.http_url, owner.token).sql("SELECT 1")
        monkeypatch.setattr(RemoteReader, "_send", lambda *_: pytest.fail("the request was sent"))
        code, said = run("status", "--db", path)
        assert code == 1
        assert f"kill -CONT {process.pid}" in said


@pytest.mark.slow
def test_a_query_may_take_longer_than_a_receiver_may_be_silent(start, monkeypatch):
    receiver = start()
    connect = receiver.store.connect
    monkeypatch.setattr(remote, "_HEALTH_SECONDS", (0.2, 3))
    monkeypatch.setattr(receiver.store, "connect", lambda **options: time.sleep(4) or connect(**options))
    assert PathReader(receiver.store.path).sql("SELECT 1").num_rows == 1


def test_a_command_that_holds_the_database_is_waited_for_unless_it_is_suspended(tmp_path):
    path = tmp_path / "a.duckdb"
    holder = (
        "import pathlib, sys; from turnscope_collector.access.ownership import Ownership; "
        "held = Ownership(pathlib.Path(sys.argv[1])); held.acquire(); print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", holder, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with suspended(child), pytest.raises(SuspendedError, match=f"process {child.pid} owns"):
            run_on_database(path, str, str)
        threading.Timer(0.5, child.stdin.close).start()
        assert run_on_database(path, str, str) == str(path)
