"""What findings add to ingest, and how long they take to list."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import report
from benchmarks.server import serving, turnscope
from benchmarks.traffic import send_all
from benchmarks.workload import Workload, compact
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.derivation import segment_rows, trace_rows
from turnscope_collector.store.derivation.conversation_findings import ConversationFindings
from turnscope_collector.store.store import Store

_INGESTED_SPANS = 20_000
_FINDINGS_WORK = (
    (trace_rows, "finding_rows"),
    (trace_rows, "with_stand_ins"),
    (segment_rows, "uncached_token_usd"),
    (segment_rows, "is_content_whole"),
    (ConversationFindings, "note_stale"),
    (ConversationFindings, "update_a_batch"),
)


class WastefulWorkload(Workload):
    """Every call reports its use of the cache, and a clock in one agent's instructions loses it at each turn."""

    def turn(self, conversation_id: str, agent: str, history: list[str]) -> list[Span]:
        steady = self.instructions[agent]
        if has_clock := agent == "support":
            clock = {"type": "text", "content": time.strftime("It is %H:%M:%S.", time.gmtime(self.now // 10**9))}
            self.instructions[agent] = f"[{compact(clock)},{steady[1:]}"
        spans = super().turn(conversation_id, agent, history)
        self.instructions[agent] = steady
        for span in spans:
            for given in [each.value.int_value for each in span.attributes if each.key.endswith("input_tokens")]:
                read = 0 if has_clock and span is spans[0] else given * 9 // 10
                span.attributes.add(key="gen_ai.usage.cache_read.input_tokens").value.int_value = read
        return spans


def measure(spans: int) -> None:
    for name, workload in (("the reference workload", Workload()), ("a wasteful one", WastefulWorkload())):
        added = added_to_ingest(workload.requests(_INGESTED_SPANS))
        report.figure(f"CPU time that findings add to ingest, {name}", f"{added:.1%}", "5%", added <= 0.05)
    with TemporaryDirectory() as folder, serving(Path(folder, "bench.duckdb")) as server:
        send_all(WastefulWorkload().requests(spans), server.client)
        count = server.reader.sql("SELECT count(*) FROM findings")[0][0].as_py()
        seconds = median(turnscope("findings", "--db", str(server.database))[0] for _ in range(5))
        report.duration(f"`turnscope findings`, {count:,} among {spans:,} spans", seconds, 2)


def added_to_ingest(requests: Iterator[bytes]) -> float:
    """All in this process and one step at a time, so that its CPU time can be put down to each."""
    bodies, spent = list(requests), [0.0]

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            spent[0] += time.process_time() - started
            return result

        return call

    with TemporaryDirectory() as folder, closing(Store(Path(folder, "bench.duckdb"))) as store, ExitStack() as stack:
        for owner, name in _FINDINGS_WORK:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        started = time.process_time()
        for body in bodies:
            store.add(decode_protobuf(body, "traces"))
        store.catch_up()
        return spent[0] / (time.process_time() - started - spent[0])
