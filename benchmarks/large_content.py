"""Turns that each carry a different image of a megabyte, and one value of 60 MB."""

import base64
import random
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import processes, report
from benchmarks.server import Server, serving, turnscope
from benchmarks.workload import MODEL, START_NS, compact
from tests.collector.clickhouse.cluster.servers import CLUSTER, TOOLS, debian_cluster
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_collector.clickhouse.schema import initialise

IMAGE_BYTES = 10**6
HUGE_BYTES = 60 * 10**6
TURNS_A_QUERY = 20
TURNS_A_CONVERSATION = 10


def image(number: int, size: int) -> str:
    """`size` characters of base64, from bytes that compress no better than a real image's."""
    return base64.b64encode(random.Random(number).randbytes(size * 3 // 4)).decode()


def conversation_of(number: int) -> str:
    return f"conversation-{number // TURNS_A_CONVERSATION}"


def request(number: int, size: int = IMAGE_BYTES) -> bytes:
    """One turn: an agent run, and a model call that is shown the image."""
    question = {"type": "text", "content": f"What is in picture{number}?"}
    picture = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": image(number, size)}
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.input.messages": compact([{"role": "user", "parts": [question, picture]}]),
        "gen_ai.output.messages": compact([{"role": "assistant", "parts": [{"type": "text", "content": "Noise."}]}]),
    }
    export = ExportTraceServiceRequest()
    spans = export.resource_spans.add().scope_spans.add().spans
    for place, attributes in enumerate([{"gen_ai.operation.name": "invoke_agent"}, chat]):
        span = spans.add(trace_id=(number + 1).to_bytes(16), span_id=(2 * number + place + 1).to_bytes(8))
        span.name, span.parent_span_id = attributes["gen_ai.operation.name"], spans[0].span_id if place else b""
        span.start_time_unix_nano = START_NS + number * 10**9 + place
        span.end_time_unix_nano = span.start_time_unix_nano + 10**8
        for key, value in {**attributes, "gen_ai.conversation.id": conversation_of(number)}.items():
            span.attributes.add(key=key).value.string_value = value
    return export.SerializeToString()


def measure(turns: int) -> None:
    with TemporaryDirectory() as folder:
        database = Path(folder, "images.duckdb")
        with serving(database) as server:
            _receive_images(server, turns)
        share = database.stat().st_size / (turns * IMAGE_BYTES)
        report.figure("Database against the images' base64", f"{share:.2f} ×", "1.1 ×", share < 1.1)
        _use(database, f"{turns:,} images", turns, IMAGE_BYTES)
    with TemporaryDirectory() as folder:
        database = Path(folder, "huge.duckdb")
        with serving(database) as server:
            seconds = report.seconds_for(partial(server.client(), request(0, HUGE_BYTES)))
            peak = processes.own_peak_megabytes(server.owner.pid)
        report.row("Receiving one 60 MB value", f"{report.spelled(seconds)}, {peak:.0f} MB", "", "")
        _use(database, "one 60 MB value", 1, HUGE_BYTES)


def _receive_images(server: Server, turns: int) -> None:
    send, pid, fifth = server.client(), server.owner.pid, turns // 5
    cpu, replies, queries = [processes.cpu_seconds(pid)], [], []
    for number in range(turns):
        replies.append(report.seconds_for(partial(send, request(number))))
        if (number + 1) % TURNS_A_QUERY == 0:
            queries.append(report.seconds_for(partial(_check_turns, server, number + 1)))
        cpu.append(processes.cpu_seconds(pid))
    first, last = cpu[fifth] - cpu[0], cpu[-1] - cpu[-1 - fifth]
    measured = f"{last / first:.2f} × ({last:.0f} s against {first:.0f} s)"
    report.figure(f"CPU for the last {fifth:,} images, against the first", measured, "1.3 ×", last <= 1.3 * first)
    own, whole = processes.own_peak_megabytes(pid), processes.peak_megabytes(pid)
    report.figure("Peak memory meanwhile", f"{whole:.0f} MB, or {own:.0f} without the workers", "700 MB", whole < 700)
    report.duration("Slowest reply, to an export or a query", max(replies + queries), 2)


def _check_turns(server: Server, sent: int) -> None:
    if (found := server.row("SELECT count(*) AS turns FROM turns")["turns"]) != sent:
        raise RuntimeError(f"sent {sent} turns, found {found}")


def _use(database: Path, what: str, turns: int, size: int) -> None:
    """Run each command, and check that the last image is still whole afterwards."""

    def run(name: str, *arguments: str) -> None:
        seconds, megabytes = turnscope(*name.split(), *arguments, "--db", str(database))
        report.row(f"`{name}` with {what}", f"{report.spelled(seconds)}, {megabytes:.0f} MB", "", "")

    last, backup = turns - 1, database.with_name("backup.duckdb")
    run("list")
    run("search", f"picture{last}")
    run("show", conversation_of(last))
    run("backup", str(backup))
    run("rebuild")
    for file in (backup, database):
        with serving(file) as server:
            _check_turns(server, turns)
            query = f"SELECT parts FROM messages WHERE text LIKE '%picture{last}?%'"
            if image(last, size) not in server.row(query)["parts"]:
                raise RuntimeError(f"the last image is not whole in {file.name}")
    backup.unlink()
    if TOOLS.exists():
        with debian_cluster(database.parent) as nodes:
            url, *others = [f"{node.address}/large" for node in nodes]
            initialise(url, CLUSTER, others)
            run("cluster ship", "--clickhouse", url)
            if (found := ClickHouseReader(url).sql("SELECT count() FROM turns")[0][0].as_py()) != turns:
                raise RuntimeError(f"shipped {turns} turns, found {found}")
    else:
        report.row(f"`cluster ship` with {what}", "not run: `make bench-cluster` installs ClickHouse", "", "")
    run("delete", conversation_of(last), "--yes")
    with serving(database) as server:
        _check_turns(server, last - last % TURNS_A_CONVERSATION)
