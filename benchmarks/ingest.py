"""Ingest into an empty database."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import report
from benchmarks.server import serving
from benchmarks.traffic import Traffic, decode_floor, reference

SPANS = 60_000


def one_run(traffic: Traffic, transport: str = "HTTP") -> tuple[float, int]:
    """Spans a second, and the size of the database afterwards."""
    with TemporaryDirectory() as folder:
        with serving(Path(folder, "bench.duckdb")) as server:
            rate = traffic.spans / server.ingest_seconds(traffic, transport)
        return rate, server.database.stat().st_size


def measure(runs: int) -> None:
    traffic = reference(SPANS)
    sizes = []
    for transport in ("HTTP", "gRPC"):
        # The floor is taken beside each run, because a shared machine's speed drifts.
        floors, results = zip(*[(decode_floor(traffic), one_run(traffic, transport)) for _ in range(runs)], strict=True)
        rates = [rate for rate, _ in results]
        sizes += [size for _, size in results]
        share = median(floor / rate for floor, rate in zip(floors, rates, strict=True))
        measured = f"1/{share:.1f} ({median(rates):,.0f} spans/s; floor {median(floors):,.0f})"
        report.figure(f"Ingest over {transport} against the decode floor, totals exact", measured, "1/5", share <= 5)
    share = traffic.wire_bytes / median(sizes)
    report.figure(f"Database against the wire, {SPANS:,} spans", f"1/{share:.1f}", "1/15", share >= 15)
