"""Requests to send, and what a correct receiver reports once it has them."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.workload import Workload

CLIENTS = 4

Send = Callable[[bytes], None]


@dataclass
class Traffic:
    requests: list[bytes]
    totals: Counter[str] = field(default_factory=Counter)

    @property
    def spans(self) -> int:
        return self.totals["spans"]

    @property
    def wire_bytes(self) -> int:
        return sum(map(len, self.requests))


def reference(spans: int, seed: int = 1, batch: int = 512, start_ns: int | None = None) -> Traffic:
    workload = Workload(seed)
    workload.now = start_ns or workload.now
    return Traffic(list(workload.requests(spans, batch)), workload.totals)


def decode_floor(traffic: Traffic) -> float:
    """Spans a second for one thread that only parses the protobuf and puts each span's attributes in a dict."""
    started = time.perf_counter()
    for body in traffic.requests:
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    _ = {pair.key: pair.value.string_value or pair.value.int_value for pair in span.attributes}
    return traffic.spans / (time.perf_counter() - started)


def send_all(requests: Iterable[bytes], connect: Callable[[], Send], clients: int = CLIENTS) -> None:
    """Each client takes the next request as soon as it has its reply."""
    waiting, lock = iter(requests), Lock()

    def client(_: int) -> None:
        send = connect()
        while True:
            with lock:
                body = next(waiting, None)
            if body is None:
                return
            send(body)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
