"""A long conversation as a web page: the time to export it, and to open it."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import report
from benchmarks.server import turnscope
from benchmarks.workload import Workload
from tests.support.browser import chromium
from tests.support.otlp import Trace, assistant, spans_request, user
from turnscope_collector.access.local import StoreReader
from turnscope_collector.importing.writing import write_otlp
from turnscope_collector.store.store import Store

_TURNS = 1_000
_DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def measure() -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        database, file = Path(folder, "long.duckdb"), Path(folder, "long.html")
        with closing(Store(database)) as store:
            write_otlp(StoreReader(store), spans_request(_spans()))
        seconds = report.median_seconds(lambda: turnscope("export", "long", "-o", str(file), "--db", str(database)), 3)
        report.duration(f"Export {_TURNS:,} turns as a page ({file.stat().st_size / 1e6:.1f} MB)", seconds, 3)

        def open_page() -> float:
            with closing(browser.new_page()) as page:
                return report.seconds_for(lambda: (page.goto(file.as_uri()), page.evaluate(_DRAWN)))

        report.duration("Open that page in Chromium", sorted(open_page() for _ in range(3))[1], 2)


def _spans() -> Iterator[Span]:
    """Each turn has two LLM calls, a tool call, and an answer in Markdown."""
    text = Workload().text
    for number in range(_TURNS):
        trace, at, prompt = Trace(f"turn {number}"), 10 * number, user(text(25))
        arguments, result = {"query": text(4)}, json.dumps({"order": number, "status": text(20)})
        request = assistant({"type": "tool_call", "id": f"call {number}", "name": "find_order", "arguments": arguments})
        answer = assistant(f"{text(30)} **{text(3)}**.\n\n- {text(10)}\n- `{text(2)}` {text(10)}")
        trace.chat("ask", "support", (at, at + 1), [prompt], request, (900, 30))
        trace.tool("find_order", "support", (at + 1, at + 2), arguments, result)
        trace.chat("answer", "support", (at + 2, at + 4), [], answer, (1000, 90))
        trace.agent("support", at=(at, at + 4), conversation="long", call=f"turn {number}")
        yield from trace.spans
