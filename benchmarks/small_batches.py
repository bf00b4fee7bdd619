"""Ingest as SDKs really send: a few spans every moment, with and without a viewer open."""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import report
from benchmarks.processes import cpu_seconds
from benchmarks.server import Server, serving
from benchmarks.traffic import reference
from benchmarks.viewing import Terminal, terminal
from benchmarks.workload import Workload
from tests.support.otlp import Trace, assistant, said, spans_request, turn, user

BATCH = 16
_BULK_SPANS = 20_000
_SPANS = 4_000
_PAUSE_SECONDS = 0.05
_CALLS = 500
_CALLS_A_REQUEST = 5
_TIMED_REQUESTS = 10
_SECONDS_A_REQUEST = 2
_LATER_THAN_THE_WORKLOAD = 10**8


class Cost(NamedTuple):
    cpu_seconds: float
    waits: Sequence[float] = ()
    """From sending a turn until the viewer drew it."""


def measure() -> None:
    bulk, small = reference(_BULK_SPANS).requests, reference(_SPANS, batch=BATCH).requests
    with _receiver(bulk[:1]) as server:
        in_bulk = _cost(server, bulk[1:], 0) / (512 * len(bulk[1:]))
    with _receiver(small[:1]) as server:
        alone = _cost(server, small[1:], _PAUSE_SECONDS) / (BATCH * len(small[1:]))
    with _receiver(small[:1]) as server, _viewer(server) as screen:
        seconds, waits = _watched(server, small[1:], _PAUSE_SECONDS, screen, sends_turns=True)
    what = f"CPU for a span in requests of {BATCH}, against requests of 512"
    _ratio(what, alone, in_bulk, 2.5)
    _ratio("The same with a viewer open", seconds / (BATCH * len(small[1:])), in_bulk, 4)
    report.duration(f"Meanwhile, the longest wait for one of {len(waits)} turns to be drawn", max(waits), 1)

    requests = list(_long_turn())
    with _receiver(requests[: -2 * _TIMED_REQUESTS]) as server:
        alone = _cost(server, requests[-2 * _TIMED_REQUESTS : -_TIMED_REQUESTS], _SECONDS_A_REQUEST, ends_reading=False)
        with _viewer(server) as screen:
            seconds, _ = _watched(server, requests[-_TIMED_REQUESTS:], _SECONDS_A_REQUEST, screen, sends_turns=False)
    what = f"CPU for a request of a turn of {_CALLS} calls, with a viewer against without"
    _ratio(what, seconds / _TIMED_REQUESTS, alone / _TIMED_REQUESTS, 4)


def _ratio(what: str, seconds: float, against: float, target: float) -> None:
    measured = f"{seconds / against:.1f} × ({seconds * 1000:.2f} ms; {against * 1000:.2f})"
    report.figure(what, measured, f"{target} ×", seconds / against <= target)


@contextmanager
def _receiver(first_requests: Sequence[bytes]) -> Iterator[Server]:
    with TemporaryDirectory() as folder, serving(Path(folder, "bench.duckdb")) as server:
        _cost(server, first_requests, 0)
        yield server


@contextmanager
def _viewer(server: Server) -> Iterator[Terminal]:
    with terminal("view", "--db", str(server.database)) as screen:
        screen.seconds_until("Tokens")
        screen.rest(1)
        yield screen


def _cost(server: Server, requests: Sequence[bytes], pause: float, ends_reading: bool = True) -> float:
    """The CPU time of the receiver and its workers."""
    send, before = server.client(), cpu_seconds(server.owner.pid)
    for body in requests:
        send(body)
        time.sleep(pause)
    if ends_reading:
        server.row("SELECT count(*) FROM turns")
    return cpu_seconds(server.owner.pid) - before


def _watched(server: Server, requests: Sequence[bytes], pause: float, screen: Terminal, sends_turns: bool) -> Cost:
    send, waits = server.client(), []
    with ThreadPoolExecutor(1) as sender:
        sending = sender.submit(_cost, server, requests, pause, sends_turns)
        while not sending.done():
            if sends_turns:
                name, started = f"Marker{len(waits):03}", time.perf_counter()
                send(spans_request(turn(name, _LATER_THAN_THE_WORKLOAD + len(waits), [], name, "Seen", name)))
                screen.seconds_until(name)
                waits.append(time.perf_counter() - started)
            # Varied, so that the turns do not keep step with the viewer's polling.
            screen.rest(0.5 + len(waits) % 7 / 10)
    return Cost(sending.result(), waits)


def _long_turn() -> Iterator[bytes]:
    """A coding agent's, whose every call repeats 250 KB of source and all the calls before it."""
    words, trace = Workload(), Trace()
    history = [user("Fix the bug"), user(" ".join(words.text(40) for _ in range(1000)))]
    for number in range(_CALLS):
        call_id, result = f"call_{number}", words.text(15)
        asked = assistant({"type": "tool_call", "id": call_id, "name": "read", "arguments": {"path": call_id}})
        more = {"gen_ai.input.messages": json.dumps(history), "gen_ai.request.model": "gpt-4o-mini"}
        trace.chat(f"chat {number}", "run", (number, number + 0.1), (), asked, (100, 10), more)
        more = {"gen_ai.tool.name": "read", "gen_ai.tool.call.id": call_id}
        trace.tool(f"tool {number}", "run", (number + 0.2, number + 0.3), {"path": call_id}, result, more)
        history += [asked, said("tool", {"type": "tool_call_response", "id": call_id, "response": result})]
        if (number + 1) % _CALLS_A_REQUEST == 0:
            yield spans_request(trace.spans)
            trace.spans.clear()
