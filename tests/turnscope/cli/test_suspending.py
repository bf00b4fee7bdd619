"""A process that is suspended in the middle of a write must finish it, even with PYTHONUNBUFFERED."""

import os
import pickle
import signal
import subprocess
import time
from functools import partial

import psutil
import pytest

from tests.support.command import TURNSCOPE
from tests.support.sending import one_turn
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.store.ingest.workers import _send, _Worker
from turnscope_collector.store.rules import NO_RULES

MORE_THAN_A_PIPE_HOLDS = 3 * 2**20


@pytest.fixture(autouse=True)
def unbuffered(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")


def suspend_while_it_writes(process):
    process.stdout.peek(1)
    while psutil.Process(process.pid).status() != psutil.STATUS_SLEEPING:
        time.sleep(0.01)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    process.send_signal(signal.SIGCONT)


def test_a_command_prints_all_of_its_result(db):
    query = f"SELECT repeat('x', {MORE_THAN_A_PIPE_HOLDS}) AS text"
    db.store.close()
    command = [*TURNSCOPE, "sql", query, "--format", "csv", "--db", str(db.store.path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        suspend_while_it_writes(process)
        assert process.stdout.read().count(b"x") == MORE_THAN_A_PIPE_HOLDS + 1


def test_a_worker_sends_all_of_its_reply():
    worker, request = _Worker(), one_turn(prompt="x" * MORE_THAN_A_PIPE_HOLDS)
    try:
        _send((partial(protobuf_pieces, request, "traces"), NO_RULES), worker._requests)
        worker._requests.close()
        suspend_while_it_writes(worker._process)
        assert pickle.load(worker._replies).size > MORE_THAN_A_PIPE_HOLDS
    finally:
        worker.stop()
