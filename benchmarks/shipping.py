"""What shipping to ClickHouse costs a receiver, and how soon what it acknowledged can be read there."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.server import Server, serving
from benchmarks.traffic import Traffic, reference
from tests.collector.clickhouse.cluster.servers import CLUSTER, debian_cluster
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_collector.clickhouse.schema import initialise

SPANS = 60_000
ROUNDS = 3


def number(cluster: ClickHouseReader, query: str) -> int:
    return cluster.sql(query)[0][0].as_py() or 0


def wait_until_shipped(server: Server) -> None:
    while server.row("SELECT count(*) AS waiting FROM meta.outbox")["waiting"]:
        time.sleep(0.1)


def check_totals(cluster: ClickHouseReader, traffic: Traffic) -> None:
    found = [
        number(cluster, "SELECT count() FROM stored_spans FINAL"),
        number(cluster, "SELECT sum(turn_count) FROM conversations"),
        number(cluster, "SELECT sum(input_tokens) FROM conversations"),
    ]
    if found != (sent := [traffic.totals[name] for name in ("spans", "turns", "input_tokens")]):
        raise RuntimeError(f"the totals are wrong: sent {sent}, found {found}")


def delays(server: Server, cluster: ClickHouseReader, traffic: Traffic) -> list[float]:
    """Seconds from each request's acknowledgement until the view `turns` has all that the receiver's has."""
    send, seconds = server.client(), []
    totals = "SELECT count(*) + sum(llm_call_count) + sum(tool_call_count) AS steps FROM turns"
    for body in traffic.requests:
        send(body)
        acknowledged, wanted = time.perf_counter(), server.row(totals)["steps"]
        while number(cluster, totals) != wanted:
            time.sleep(0.05)
        seconds.append(time.perf_counter() - acknowledged)
    return seconds


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / 100


def main(folder: Path) -> None:
    traffic = reference(SPANS)
    with debian_cluster(folder) as nodes:

        def new_database(name: str) -> list[str]:
            urls = [f"{node.address}/{name}" for node in nodes]
            initialise(urls[0], CLUSTER, urls[1:])
            return urls

        alone, shipping, behind, busy = [], [], [], []
        for turn in range(ROUNDS):
            with serving(folder / f"alone-{turn}.duckdb") as server:
                alone.append(traffic.spans / server.ingest_seconds(traffic))
            urls = new_database(f"round_{turn}")
            with serving(folder / f"shipping-{turn}.duckdb", "--clickhouse", urls[0]) as server:
                used = sum(cpu_seconds(node.process.pid) for node in nodes)
                shipping.append(traffic.spans / server.ingest_seconds(traffic))
                acknowledged = time.perf_counter()
                wait_until_shipped(server)
                behind.append(time.perf_counter() - acknowledged)
                busy.append(sum(cpu_seconds(node.process.pid) for node in nodes) - used)
            check_totals(ClickHouseReader(urls[0]), traffic)
        size = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()"
        stored = sum(number(ClickHouseReader(url), size) for url in urls)
        [url, *_] = new_database("steady")
        with serving(folder / "steady.duckdb", "--clickhouse", url) as server:
            seconds = delays(server, ClickHouseReader(url), reference(5_000))

    print(f"Median of {ROUNDS} rounds of {traffic.spans:,} spans, totals exact; both shards share this machine")
    print(f"Ingest: {median(alone):,.0f} spans/s alone, {median(shipping):,.0f} spans/s while shipping")
    print(f"Shipping costs {1 - median(shipping) / median(alone):.0%} of the ingest rate")
    print(f"Acknowledged to readable: {median(seconds):.1f} s, at most {max(seconds):.1f} s")
    print(f"Acknowledged to readable, after a burst at full rate: at most {max(behind):.1f} s")
    print(
        f"ClickHouse: {median(busy) / traffic.spans * 1e6:.0f} µs of CPU and {stored / traffic.spans:,.0f} bytes a span"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
