"""Each job at one size and at ten times it. Time and memory should grow no faster than the bytes sent."""

import itertools
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import report
from benchmarks.processes import peak_megabytes
from benchmarks.server import serving, turnscope
from benchmarks.traffic import reference, send_all
from tests.support.otlp import Trace, assistant, spans_request, turn, user


class Cost(NamedTuple):
    bytes: int
    seconds: float
    megabytes: float


class Case(NamedTuple):
    spans: Iterator[Span]
    batch: int
    conversations: int
    turns: int


def long_conversation(turns: int) -> Case:
    def spans() -> Iterator[Span]:
        history: list[object] = []
        for number in range(turns):
            prompt, answer = f"What about item {number}?", f"Item {number} is on its way, and should be there soon."
            yield from turn(f"turn {number}", number, history, prompt, answer, "long")
            history += [user(prompt), assistant(answer)]

    return Case(spans(), 10, 1, turns)


def large_trace(size: int) -> Case:
    trace = Trace()
    for number in range(size - 1):
        trace.tool(f"tool {number}", "agent", (number, number + 1), {"item": number}, f"Item {number} is on its way.")
    trace.agent("agent", at=(0, size))
    return Case(iter(trace.spans), 50, 1, 1)


def look_alikes(count: int, has_ids: bool) -> Case:
    """The hardest kind: even the first answer is the same."""
    system = {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief. " * 50}])}

    def spans() -> Iterator[Span]:
        for number in range(count):
            name = f"conversation {number}" if has_ids else None
            yield from turn(f"first {number}", 2 * number, [], "Hi", "Hello", name, more=system)
            history = [user("Hi"), assistant("Hello")]
            yield from turn(f"second {number}", 2 * number + 1, history, f"Item {number}?", "Sent", name, more=system)

    return Case(spans(), 512, count, 2 * count)


def measure() -> None:
    report.heading("Growth", "Bytes", "Time", "Peak memory", "")
    for what, case, size in [
        ("A conversation of 100 and 1,000 turns", long_conversation, 100),
        ("One trace of 2,000 and 20,000 spans, 50 a request", large_trace, 2_000),
        ("1,000 and 10,000 conversations that open alike, with ids", partial(look_alikes, has_ids=True), 1_000),
        ("The same without ids", partial(look_alikes, has_ids=False), 1_000),
    ]:
        _compare(what, _ingest(case(size)), _ingest(case(10 * size)))
    small, large = _commands(3_000), _commands(30_000)
    for name in small:
        _compare(f"`{name}`, 3,000 and 30,000 spans", small[name], large[name])


def _ingest(case: Case) -> Cost:
    requests = [spans_request(spans) for spans in iter(lambda: list(itertools.islice(case.spans, case.batch)), [])]
    with TemporaryDirectory() as folder, serving(Path(folder, "bench.duckdb")) as server:
        seconds = report.seconds_for(lambda: (send_all(requests, server.client), server.totals()))
        found = server.totals()
        if (found["conversations"], found["turns"]) != (case.conversations, case.turns):
            raise RuntimeError(f"expected {case.conversations} conversations and {case.turns} turns, found {found}")
        return Cost(sum(map(len, requests)), seconds, peak_megabytes(server.owner.pid))


def _commands(spans: int) -> dict[str, Cost]:
    traffic = reference(spans)
    with TemporaryDirectory() as folder:
        file, database = Path(folder, "traces.pb"), ("--db", f"{folder}/bench.duckdb")
        file.write_bytes(b"".join(len(body).to_bytes(4) + body for body in traffic.requests))

        def cost(*arguments: str) -> Cost:
            return Cost(traffic.wire_bytes, *turnscope(*arguments, *database))

        costs = {"import": cost("import", str(file))}
        with serving(Path(database[1])) as server:
            if server.totals() != traffic.totals:
                raise RuntimeError(f"import gave the totals {server.totals()}, not {traffic.totals}")
        costs["export"] = cost("export", "--all", "--format", "openai")
        costs["rebuild"] = cost("rebuild")
        costs["prune"] = cost("prune", "--older-than", "1h", "--yes")
        return costs


def _compare(what: str, small: Cost, large: Cost) -> None:
    sent, time, memory = (more / less for less, more in zip(small, large, strict=True))
    report.row(
        what,
        f"{sent:.1f} ×",
        f"{time:.1f} × ({report.spelled(small.seconds)}, {report.spelled(large.seconds)})",
        f"{memory:.1f} × ({small.megabytes:.0f}, {large.megabytes:.0f} MB)",
        "met" if max(time, memory) <= sent else "**short**",
    )
