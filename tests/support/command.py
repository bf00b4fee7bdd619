"""Runs `turnscope` as users do, in a process of its own."""

import subprocess
import sys
import time
from contextlib import contextmanager

from turnscope_collector.access.ownership import Ownership

TURNSCOPE = [sys.executable, "-m", "turnscope"]
FREE_PORTS = ["--http-port", "0", "--grpc-port", "0"]


def turnscope(*arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": 120, "input": "", **options}
    return subprocess.run([*TURNSCOPE, *map(str, arguments)], **options)


@contextmanager
def serving(database, *arguments, **options):
    """Yields the process of `turnscope serve` and its `Owner`, which holds its addresses and token."""
    command = [*TURNSCOPE, "serve", "--db", str(database), *FREE_PORTS, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            while not ((owner := Ownership(database).owner()) and owner.pid == process.pid):
                assert process.poll() is None, "the receiver did not start"
                time.sleep(0.02)
            yield process, owner
        finally:
            process.terminate()
