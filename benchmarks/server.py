"""A `turnscope serve` process, driven through its ports."""

import http.client
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from benchmarks.traffic import CLIENTS, Send, Traffic, send_all
from turnscope_collector.access.ownership import Owner, Ownership
from turnscope_collector.access.remote import RemoteReader

TURNSCOPE = [sys.executable, "-m", "turnscope"]

_TOTALS = """
    SELECT count(*) AS conversations, sum(turn_count) AS turns, sum(llm_call_count) AS llm_calls,
        sum(tool_call_count) AS tool_calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
    FROM conversations"""


def http_client(url: str, headers: dict[str, str] | None = None) -> Send:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)

    def send(body: bytes) -> None:
        while True:
            connection.request(
                "POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf", **(headers or {})}
            )
            response = connection.getresponse()
            reply = response.read()
            if response.status == http.client.OK:
                return
            if response.status != http.client.SERVICE_UNAVAILABLE:
                raise RuntimeError(f"HTTP {response.status}: {reply[:200]!r}")
            time.sleep(1)

    return send


def grpc_client(url: str) -> Send:
    channel = grpc.insecure_channel(urlsplit(url).netloc, [("grpc.enable_http_proxy", 0)])
    export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
    return lambda body: export(body, timeout=600)


@dataclass
class Server:
    database: Path
    owner: Owner
    ready_seconds: float

    @property
    def reader(self) -> RemoteReader:
        return RemoteReader(self.owner.http_url, self.owner.token)

    def client(self, transport: str = "HTTP") -> Send:
        return http_client(self.owner.http_url) if transport == "HTTP" else grpc_client(self.owner.grpc_url)

    def row(self, query: str) -> dict[str, Any]:
        return self.reader.sql(query).to_pylist()[0]

    def totals(self) -> Counter[str]:
        found = self.row(_TOTALS) | self.row("SELECT count(*) AS spans FROM spans")
        return Counter({name: int(number or 0) for name, number in found.items()})

    def ingest_seconds(self, traffic: Traffic, transport: str = "HTTP", clients: int = CLIENTS) -> float:
        """From the first request until a query has seen the turns. Raises unless the totals are exact."""
        before = self.totals()
        started = time.perf_counter()
        send_all(traffic.requests, lambda: self.client(transport), clients)
        self.row("SELECT count(*) FROM turns")
        seconds = time.perf_counter() - started
        if (added := self.totals() - before) != +traffic.totals:
            raise RuntimeError(f"the totals are wrong: sent {dict(traffic.totals)}, found {dict(added)}")
        return seconds


@contextmanager
def serving(database: Path, *arguments: str) -> Iterator[Server]:
    command = [*TURNSCOPE, "serve", "--db", str(database), "--http-port", "0", "--grpc-port", "0", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not ((owner := Ownership(database).owner()) and owner.pid == process.pid):
                if process.poll() is not None:
                    raise RuntimeError(f"turnscope serve ended with status {process.returncode}")
                time.sleep(0.005)
            RemoteReader(owner.http_url, owner.token).revision()
            yield Server(database, owner, time.perf_counter() - started)
        finally:
            process.terminate()


def turnscope(*arguments: str) -> tuple[float, float]:
    """Run a command to its end. Returns its seconds, and the peak megabytes of its largest process."""
    # Through a small parent, because a child inherits the peak of the process that forked it.
    measured = "import resource, subprocess, sys, time; t = time.perf_counter(); "
    measured += "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    measured += "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
    run = subprocess.run([sys.executable, "-c", measured, *TURNSCOPE, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"turnscope {' '.join(arguments)} failed: {run.stderr}")
    seconds, megabytes = map(float, run.stdout.split())
    return seconds, megabytes
